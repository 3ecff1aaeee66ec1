import { type Events, halves } from "./dialect.js"
import { type Item, partsOf } from "./responses-rules.js"
import type { Json } from "./types.js"

const itemEvents = (item: Item, index: number): Array<Json> => {
  const event = (type: string, fields: Json) => ({ type: `response.${type}`, output_index: index, ...fields })
  const inner = (type: string, fields: Json) => event(type, { item_id: item.id, ...fields })
  const events = (empty: Json, middle: ReadonlyArray<Json>) => [
    // As in recordings, the encrypted content is not final until the item is done.
    event("output_item.added", {
      item: { ...item, ...empty, encrypted_content: item.encrypted_content?.slice(0, 10) }
    }),
    ...middle,
    event("output_item.done", { item })
  ]
  const parts = (partEvent: string, textEvent: string, at: Json) =>
    partsOf(item).flatMap((part) => [
      inner(`${partEvent}.added`, { ...at, part: { ...part, text: "" } }),
      ...halves(part.text ?? "").map((delta) => inner(`${textEvent}.delta`, { ...at, delta })),
      inner(`${textEvent}.done`, { ...at, text: part.text }),
      inner(`${partEvent}.done`, { ...at, part })
    ])
  switch (item.type) {
    case "reasoning":
      return events({ summary: [] }, parts("reasoning_summary_part", "reasoning_summary_text", { summary_index: 0 }))
    case "message":
      return events({ content: [], status: "in_progress" }, parts("content_part", "output_text", { content_index: 0 }))
    case "function_call":
      return events({ arguments: "", status: "in_progress" }, [
        ...halves(item.arguments ?? "").map((delta) => inner("function_call_arguments.delta", { delta })),
        inner("function_call_arguments.done", { arguments: item.arguments })
      ])
    default:
      return events({}, [])
  }
}

export const openingEvents = (response: Json) => [
  { type: "response.created", response },
  { type: "response.in_progress", response }
]

export const eventsOf = (empty: Json, response: Json & { readonly output: ReadonlyArray<Item> }): Events => {
  const { output } = response
  const all = output.map(itemEvents)
  const of = (type: string) => all.filter((_, index) => output[index]!.type === type)
  const compaction = of("compaction").flat()
  const leads = output[0]?.type === "compaction"
  const text = of("message").flat()
  return {
    opening: openingEvents(empty),
    head: [...(leads ? compaction : []), ...of("reasoning").flat(), ...text.slice(0, 3)],
    rest: text.slice(3),
    calls: of("function_call"),
    closing: [...(leads ? [] : compaction), { type: `response.${response.status}`, response }]
  }
}
