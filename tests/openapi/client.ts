// What a client writes against the types that openapi-typescript makes. `tsc` also fails on a line that is marked as
// an error and has none.
import type { components, paths } from "./api.js";

type Schemas = components["schemas"];
type Trace = paths["/api/trace"]["get"]["responses"][200]["content"]["application/json"];

export function describeEvent(event: Schemas["Event"]): string {
  switch (event.event) {
    case "tool_call": {
      // @ts-expect-error: only a result has it
      event.content;
      // @ts-expect-error: it is a string
      event.tool satisfies number;
      return event.tool.toUpperCase() + event.run_id;
    }
    case "tool_result":
      // @ts-expect-error: there is no such status
      return event.status === "fine" ? "" : event.content;
    case "director_plan":
      return event.plan.tool_sequence.map((step) => step.tool).join();
    case "controls":
      return event.controls.map(describeControl).join();
    case "delta":
      return event.text;
    case "done":
    case "failed":
    case "cancelled":
      return event.result.response + event.result.controls.map(describeControl).join();
    default:
      // @ts-expect-error: not every event has it
      event.tool;
      return event.node;
  }
}

export function describeControl(control: Schemas["Control"]): string {
  if (control.type === "table") {
    // @ts-expect-error: they are called `data`
    control.rows;
    return control.data.flatMap((row) => control.columns.map((column) => String(row[column]))).join();
  }
  if (control.type === "list") return control.items.flatMap((card) => card.actions.map((it) => it.label)).join();
  // @ts-expect-error: only a table has them
  control.columns;
  return control.type === "button" ? control.action : "";
}

export function tools(trace: Trace): string[] {
  return trace.lines.flatMap((event) => (event.event === "tool_call" ? [event.tool] : []));
}

export function tokens(moment: Schemas["Moment"]): number {
  // @ts-expect-error: a timeline has the response alone
  if (moment.event === "done") moment.result;
  return moment.event === "model_replied" ? moment.input_tokens + moment.output_tokens : 0;
}

/** A plugin's events are not in the document, so their client declares them. */
export function promised(event: Schemas["Event"] | { event: "promise_made"; what: string }): string {
  return event.event === "promise_made" ? event.what : describeEvent(event);
}
