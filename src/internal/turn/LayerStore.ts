/**
 * Keeps the checkpoints of `Compaction.layer` in a `KeyValueStore`, so that a restart buys no summary again.
 *
 * A later history must find the record of a prefix whose length it does not know. So a record is filed under the hash
 * of its history's first 2ⁿ messages, for the largest such n, and a reader tries each power of two.
 */
import type { KeyValueStore } from "@effect/platform/KeyValueStore"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { storedValue } from "#compat"
import { namedArchiveIn } from "../archive/service.js"
import { objectOf, objectsOf, parse } from "../base/json.js"
import { sha256 } from "../base/sha256.js"
import { withinTime } from "../base/withinTime.js"
import { systemHashOf } from "../history/historyFacts.js"
import { markOf, withMark } from "../history/marks.js"
import { bodyStart, type Messages, partsOf } from "../history/parts.js"
import { jsonOfPart } from "../history/storedForm.js"
import { newestCheckpoint } from "../history/transcript.js"
import { learntIn, withLearnt } from "../measure/window.js"
import { Summarizer } from "../summary/service.js"

/** Who a request is for. Equal histories of different tenants share nothing. */
export interface Tenant {
  readonly archive: string | undefined
  readonly summarizer: object | undefined
  /** A hash of the system prompt, which may be all that tells two tenants apart. */
  readonly system: string
}

export const tenantOf = (context: Context.Context<never>, messages: Messages): Tenant => {
  const summarizer = Option.getOrUndefined(Context.getOption(context, Summarizer))
  const system = systemHashOf(messages.slice(0, bodyStart(messages)))
  return { archive: namedArchiveIn(context)?.conversation, summarizer: summarizer?.source ?? summarizer, system }
}

export const hasSameServices = (a: Tenant, b: Tenant): boolean =>
  a.archive === b.archive && a.summarizer === b.summarizer

const Record = Schema.Struct({
  /** The length and the hash of the history that was compacted. */
  length: Schema.Int,
  hash: Schema.String,
  /** The process, and which of its summarisers. */
  writer: Schema.String,
  at: Schema.Int,
  checkpoint: Schema.Unknown,
  learnt: Schema.Unknown
})
const isRecord = Schema.is(Record)

/** Histories that open alike, and the branches of one, share a key. */
const RECORDS_PER_KEY = 8

const hashOfPrefix = (messages: Messages, length: number, { archive, system }: Tenant): Effect.Effect<string> => {
  const contents = messages
    .slice(0, length)
    .map((each) => [
      each.role,
      each.role === "system" ? each.content : partsOf(each).map((part) => jsonOfPart({ ...part, options: {} }))
    ])
  return sha256(JSON.stringify([archive, system, contents]))
}

const largestPowerOfTwo = (length: number): number => 2 ** Math.floor(Math.log2(length))

export class LayerStore {
  private readonly process = crypto.randomUUID()
  private readonly writers = new WeakMap<object, string>()

  constructor(private readonly store: KeyValueStore) {}

  /** The history with the newest stored checkpoint that it can use, if that is for more than its `known` messages. */
  restore(history: Messages, known: number, tenant: Tenant): Effect.Effect<Messages> {
    const read = (length: number) => this.recordsFor(history, length, tenant)
    // Summarisers can be told apart only within one process.
    const isOwn = (writer: string) => writer === this.writerOf(tenant) || !writer.startsWith(this.process)
    const found = Effect.gen(function* () {
      for (let power = largestPowerOfTwo(history.length); power >= 1 && 2 * power > known; power /= 2) {
        for (const { at, checkpoint, hash, learnt, length, writer } of (yield* read(power)).records) {
          if (length <= known || length > history.length || at >= length || !isOwn(writer)) continue
          if (hash !== (yield* hashOfPrefix(history, length, tenant))) continue
          const { limits, maxBytes } = objectOf(learnt)
          return withLearnt(history.with(at, withMark(history[at]!, { checkpoint })), { limits, maxBytes } as never)
        }
      }
      return history
    })
    return Effect.orElseSucceed(withinTime(found), () => history)
  }

  save(transcript: Messages, tenant: Tenant): Effect.Effect<void> {
    const at = newestCheckpoint(transcript)?.at
    if (at === undefined) return Effect.void
    const { length } = transcript
    const fields = { length, writer: this.writerOf(tenant), at, learnt: learntIn(transcript) }
    const filed = this.recordsFor(transcript, largestPowerOfTwo(length), tenant)
    const written = Effect.flatMap(Effect.all([filed, hashOfPrefix(transcript, length, tenant)]), ([file, hash]) => {
      const record = { ...fields, hash, checkpoint: markOf(transcript[at]!).checkpoint }
      return this.store.set(file.key, JSON.stringify({ records: [record, ...file.records].slice(0, RECORDS_PER_KEY) }))
    })
    return Effect.ignore(withinTime(written))
  }

  private recordsFor(history: Messages, length: number, tenant: Tenant) {
    return Effect.flatMap(hashOfPrefix(history, length, tenant), (hash) => {
      const key = `effect-compaction-layer-${hash}`
      return Effect.map(this.store.get(key), (value) => ({
        key,
        records: objectsOf(parse(storedValue(value) ?? "{}")?.records).flatMap((each) => (isRecord(each) ? [each] : []))
      }))
    })
  }

  private writerOf({ summarizer = this }: Tenant): string {
    return this.writers.getOrInsertComputed(summarizer, () => `${this.process}/${crypto.randomUUID()}`)
  }
}
