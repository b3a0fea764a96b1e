// A model that never ends its answer. Each second it says what time it is, on the clock that all processes share.
import http from "node:http";

const server = http.createServer({ noDelay: true }, (req, res) => {
  req.resume();
  res.writeHead(200, { "content-type": "text/event-stream" });
  const say = () => {
    const delta = { content: `at ${process.hrtime.bigint() / 1000n} us; ` };
    res.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: null }] })}\n\n`);
  };
  // At a moment of its own, since real streams are not in step either.
  let timer = setTimeout(() => (timer = setInterval(say, 1000)), Math.random() * 1000);
  res.on("close", () => clearInterval(timer));
});
server.listen({ port: Number(process.env.PORT), host: "127.0.0.1", backlog: 4096 });
