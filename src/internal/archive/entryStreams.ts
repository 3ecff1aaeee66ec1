/** What the recall tools and the `Archive` service read from. Everything is streamed, newest first. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import type { ArchiveError } from "../base/errors.js"
import { entriesOf, type Positioned, type Span } from "./positions.js"
import type { Entry } from "./service.js"

export type Entries = Stream.Stream<Entry, ArchiveError>
export type PositionedMessages = Stream.Stream<Positioned, ArchiveError>

export const partsIn = (messages: PositionedMessages): Entries =>
  Stream.flatMap(messages, (each) => Stream.fromIterable(entriesOf(each).reverse()))

export const findEntry = (entries: Entries, id: string): Effect.Effect<Entry | undefined, ArchiveError> =>
  Effect.map(Stream.runHead(Stream.filter(entries, (entry) => entry.id === id)), Option.getOrUndefined)

/** The parts that a span names. Reading stops at its first message. */
export const partsWithin = (messages: PositionedMessages, { first, last, part }: Span): Entries =>
  messages.pipe(
    Stream.takeUntil(({ position }) => position <= first),
    Stream.filter(({ position }) => position >= first && position <= last),
    Stream.flatMap((each) =>
      Stream.fromIterable(part === undefined ? entriesOf(each).reverse() : entriesOf(each).slice(part, part + 1))
    )
  )

export const oldestFirst = <A>(items: Stream.Stream<A, ArchiveError>): Effect.Effect<Array<A>, ArchiveError> =>
  Effect.map(Stream.runCollect(items), (all) => Array.from(all).reverse())

/** The part that a span names, or else a listing of its parts. Ids end with `suffix`. */
export const entryAt = Effect.fnUntraced(function* (
  messages: PositionedMessages,
  span: Span,
  id: string,
  suffix: string = ""
) {
  const parts = withSuffix(partsWithin(messages, span), suffix)
  if (span.part !== undefined) return yield* findEntry(parts, id)
  const ids = yield* oldestFirst(Stream.map(parts, (entry) => entry.id))
  return ids.length === 0 ? undefined : ({ _tag: "Listing", id, ids } as Entry)
})

export const withSuffix = (entries: Entries, suffix: string): Entries =>
  Stream.map(entries, (entry) => ({ ...entry, id: entry.id + suffix }))
