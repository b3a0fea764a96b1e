// Restate: a virtual object per thread, with the history as its state and each call in ctx.run.
import http2 from "node:http2";
import * as restate from "@restatedev/restate-sdk";
import { toolLoop } from "./agent.mjs";

// The SDK uses this, and Node 20 lacks it.
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

const thread = restate.object({
  name: "thread",
  handlers: {
    async turn(ctx, text) {
      const history = (await ctx.get("messages")) ?? [];
      const added = await toolLoop(
        text,
        () => history,
        (name, action) => ctx.run(name, action),
      );
      ctx.set("messages", [...history, ...added]);
      return added.at(-1).content;
    },
  },
});

http2.createServer(restate.createEndpointHandler({ services: [thread] })).listen(Number(process.env.PORT), "127.0.0.1");
