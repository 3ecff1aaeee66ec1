import * as Sse from "@effect/experimental/Sse"
import * as Stream from "effect/Stream"
import { mapBatches } from "#compat"
import { type Json, parse } from "../internal/base/json.js"

/** The events to send in place of one, or `undefined` to pass it on as it is. */
export type EventEditor = (event: Json) => ReadonlyArray<Json> | undefined

const toEvent = (json: Json): Sse.Event => ({
  _tag: "Event",
  id: undefined,
  event: String(json.type),
  data: JSON.stringify(json)
})

const edited = (event: Sse.AnyEvent, edit: EventEditor): ReadonlyArray<Sse.AnyEvent> => {
  const json = event._tag === "Event" ? parse(event.data) : undefined
  return (json && edit(json))?.map(toEvent) ?? [event]
}

/** Edits a stream of server-sent events. It holds back no more than the event that is still arriving. */
export const editEvents = <E>(
  bytes: Stream.Stream<Uint8Array, E>,
  makeEditor: () => EventEditor
): Stream.Stream<Uint8Array, E> =>
  Stream.suspend(() => {
    const [decoder, encoder, edit] = [new TextDecoder(), new TextEncoder(), makeEditor()]
    const ready: Array<Sse.AnyEvent> = []
    // The client parses the result again, and applies its own limit on an event's size.
    const parser = Sse.makeParser((event) => ready.push(...edited(event, edit)), { maxEventSize: Infinity })
    let afterReturn = false

    // Effect 3's parser reads a CRLF that spans two chunks as two line breaks, and rescans a chunk for each line in it.
    const feed = (text: string): void => {
      if (text === "") return
      const rest = afterReturn && text.startsWith("\n") ? text.slice(1) : text
      afterReturn = text.endsWith("\r")
      for (const line of rest.replace(/\r\n?/g, "\n").split(/(?<=\n)/)) parser.feed(line)
    }

    return mapBatches(bytes, (chunks) => {
      for (const chunk of chunks) feed(decoder.decode(chunk, { stream: true }))
      return ready.splice(0).map((event) => encoder.encode(Sse.encoder.write(event)))
    })
  })
