/**
 * An append-only list of batches in numbered slots of a `KeyValueStore`. Nothing is overwritten and there is no index,
 * so a write that fails halfway harms no other batch.
 */
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { makeLock, storedValue, yieldToEventLoop } from "#compat"
import { ArchiveError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import { sha256 } from "../base/sha256.js"
import { eachYielding } from "../base/yielding.js"

export interface Log {
  /** How many slots are taken. A slot may hold no batch, if its writers gave it up or failed. */
  readonly length: Effect.Effect<number, ArchiveError>
  readonly isEmpty: Effect.Effect<boolean, ArchiveError>
  readonly read: (slot: number) => Effect.Effect<string | undefined, ArchiveError>
  /** The first slot past `after` that holds exactly this batch. */
  readonly find: (batch: string, after?: number) => Effect.Effect<number | undefined, ArchiveError>
  /** Gives the slot that it wrote. `after` is a slot that is thought to be taken, which shortens the search. */
  readonly append: (batch: string, after?: number) => Effect.Effect<number, ArchiveError>
  /** Deletes one batch. Its slot stays taken. */
  readonly erase: (slot: number) => Effect.Effect<void, ArchiveError>
  readonly clear: Effect.Effect<void, ArchiveError>
}

/** Within a process, a log's writes and its deletion take turns. Logs share locks so that their number is bounded. */
const locksOf = memo((_: KeyValueStore) => Array.from({ length: 256 }, makeLock))

const failingTo = (operation: ArchiveError["operation"]) =>
  Effect.mapError((cause: unknown) => (cause instanceof ArchiveError ? cause : new ArchiveError({ operation, cause })))

/** An error for something other than a failure of the store. */
export const archiveError = (operation: ArchiveError["operation"], reason: string): ArchiveError =>
  new ArchiveError({ operation, cause: reason, reason })

/** On a store whose reads lag behind its writes, no writer ever wins a slot. */
const MAX_ATTEMPTS = 100
const NO_SLOT = `The archive lost ${MAX_ATTEMPTS} slots in a row. Its store must read back what was last written to it`

export const openLog = Effect.fnUntraced(function* (store: KeyValueStore, name: string | ReadonlyArray<string>) {
  // Hashed, since a store may fold case or limit the length of a key.
  const hash = yield* sha256(JSON.stringify(name))
  const exclusively = locksOf(store)[Number.parseInt(hash.slice(0, 2), 16)]!.withPermits(1)
  // A slot has three keys. `data` holds the batch; `claim` and `door` decide between writers, as `wins` explains.
  const keysOf = (slot: number) => {
    const data = `effect-compaction.${hash}.${slot}`
    return { data, claim: `${data}.claim`, door: `${data}.door` }
  }

  const isTaken = Effect.fnUntraced(function* (slot: number) {
    const { data, door } = keysOf(slot)
    // Format 1 wrote only `data`.
    return (yield* store.has(door)) || (yield* store.has(data))
  })

  /** Slots are taken without gaps, so doubling and then halving finds the first free one. */
  const firstFree = Effect.fnUntraced(function* (after?: number) {
    let low = after !== undefined && (yield* isTaken(after)) ? after + 1 : 0
    let step = 1
    for (; yield* isTaken(low + step - 1); step *= 2) low += step
    for (step >>>= 1; step > 0; step >>>= 1) if (yield* isTaken(low + step - 1)) low += step
    return low
  })

  /**
   * Lamport's splitter, which needs no compare-and-set. A writer puts its token in `claim`, gives up if `door` is set,
   * and otherwise sets it. Of those that get so far only the last to claim still reads its own token, so at most one wins.
   */
  const wins = Effect.fnUntraced(function* (slot: number) {
    const { claim, door } = keysOf(slot)
    const token = crypto.randomUUID()
    yield* store.set(claim, token)
    if (yield* isTaken(slot)) return false
    yield* store.set(door, "closed")
    return storedValue(yield* store.get(claim)) === token
  })

  const append = Effect.fnUntraced(function* (batch: string, after?: number) {
    let slot = yield* firstFree(after)
    for (let attempts = 1; !(yield* wins(slot)); attempts++) {
      if (attempts === MAX_ATTEMPTS) return yield* archiveError("write", NO_SLOT)
      slot = yield* firstFree(slot)
    }
    yield* store.set(keysOf(slot).data, batch)
    return slot
  })

  // A store in memory answers at once, so a long scan would otherwise hold up the event loop.
  const read = (slot: number) => Effect.andThen(yieldToEventLoop, Effect.map(store.get(keysOf(slot).data), storedValue))

  const find = Effect.fnUntraced(function* (batch: string, after: number = -1) {
    for (let slot = after + 1; yield* isTaken(slot); slot++) if ((yield* read(slot)) === batch) return slot
    return undefined
  })

  // A store on the file system fails to remove a key that it lacks.
  const remove = (key: string) => Effect.flatMap(store.has(key), (has) => (has ? store.remove(key) : Effect.void))

  // Newest first, so that a deletion that stops halfway leaves no gap and can be run again. A writer that failed may
  // have left a claim on the first free slot.
  const clear = Effect.gen(function* () {
    for (let slot = yield* firstFree(); slot >= 0; slot--) {
      const { claim, data, door } = keysOf(slot)
      for (const key of [claim, data, door]) yield* remove(key)
    }
  })

  const log: Log = {
    length: firstFree().pipe(failingTo("read")),
    isEmpty: Effect.map(isTaken(0), (taken) => !taken).pipe(failingTo("read")),
    read: (slot) => read(slot).pipe(failingTo("read")),
    find: (batch, after) => find(batch, after).pipe(failingTo("read")),
    append: (batch, after) => exclusively(append(batch, after)).pipe(failingTo("write")),
    erase: (slot) => remove(keysOf(slot).data).pipe(failingTo("delete")),
    clear: exclusively(clear).pipe(failingTo("delete"))
  }
  return log
})

/** What `read` gives for each slot from `newest` down to 0. One batch is in memory at a time. */
export const downFrom = <A>(
  newest: number,
  read: (slot: number) => Effect.Effect<ReadonlyArray<A>, ArchiveError>
): Stream.Stream<A, ArchiveError> =>
  Stream.fromIterable(Array.from({ length: newest + 1 }, (_, index) => newest - index)).pipe(
    Stream.mapEffect((slot) => read(slot)),
    Stream.flatMap((items) => Stream.fromIterable(items))
  )

const BATCH_CHARS = 250_000

/** Each item as a line, in groups of bounded size. A longer line is a group of its own. */
export const inBatches = <A>(items: ReadonlyArray<A>, encode: (item: A) => string) =>
  Effect.suspend(() => {
    const batches: Array<Array<string>> = []
    let chars = Infinity
    const add = (item: A): void => {
      const line = encode(item)
      if (chars + line.length > BATCH_CHARS) {
        batches.push([])
        chars = 0
      }
      batches.at(-1)!.push(line)
      chars += line.length
    }
    return Effect.as(eachYielding(items, add), batches)
  })
