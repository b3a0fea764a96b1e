// The words of the standard turn. A question holds a nonce, `order-THREAD-TURN-RANDOM`. Only the tool turns that
// into the matching receipt, and the model repeats a receipt only if it was shown one.
import { randomUUID } from "node:crypto";

export const PROMPT = "You help customers with their orders. Look an order up before you answer.";
export const SERVER = "shop";
export const TOOL = {
  name: "lookup",
  description: "Looks up an order and gives its receipt.",
  inputSchema: { type: "object", properties: { order: { type: "string" } }, required: ["order"] },
};
export const FULL_NAME = `${SERVER}__${TOOL.name}`;
export const THREAD_TURNS = 10;
/** The name of a model that does not insist on seeing the thread's history. */
export const COMPACTED = "compacted";

export const randomHex = () => randomUUID().slice(0, 8);
export const newOrder = (thread, turn) => `order-${thread}-${turn}-${randomHex()}`;
export const receiptFor = (order) => order.replace("order", "receipt");
export const question = (order) => `Please look up ${order} and tell me whether it has shipped.`;
export const toolResult = (order) => `The order has shipped. Its receipt is ${receiptFor(order)}`;
export const answer = (receipt) => `Good news: your order has shipped, and the receipt is ${receipt}`;

/** The orders and receipts in `text`, each as an array indexed by turn. */
export function nonces(text) {
  const found = { order: [], receipt: [] };
  for (const [nonce, kind, turn] of text.matchAll(/(order|receipt)-[0-9a-f]{8}-(\d+)-[0-9a-f]{8}/g)) {
    found[kind][turn] = nonce;
  }
  return found;
}
