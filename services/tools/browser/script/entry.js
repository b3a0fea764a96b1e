// What the server may call.

const address = () => location.href;

const CALLS = { address, aim, beginTyping, blank, choose, focusOn, mark, nextFrame, read, scrollPage, scrollPosition };

/** One string crosses the protocol much faster than the objects in it. @param {keyof CALLS} name @param {never} request */
async function answer(name, request) {
  return JSON.stringify((await CALLS[name](request)) ?? null);
}
