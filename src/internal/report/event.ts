import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { contextFromMap, servicesOf } from "#compat"
import { memo } from "../base/memo.js"
import type { ContextUsage } from "../measure/Meter.js"
import type { CallTokens } from "../providers/prices.js"

/** Sent before every request. The two readings differ only if that request was compacted. */
export interface UsageEvent {
  readonly _tag: "ContextUsage"
  readonly before: ContextUsage
  readonly after: ContextUsage
}

/** What one compaction did. It holds no message content. */
export interface Report {
  readonly strategy: string
  /**
   * `fell-back`: applied, after a first choice failed. `skipped`: due, but nothing changed. `queued`, which is in no
   * event: `compactNow` was called in a tool handler, and will run at the end of that step.
   */
  readonly outcome: "applied" | "fell-back" | "skipped" | "failed" | "queued"
  readonly cause: "trigger" | "manual" | "overflow"
  readonly messagesBefore: number
  readonly messagesAfter: number
  readonly tokensBefore: number
  readonly tokensAfter: number
  /** The calls whose results were cleared, cut or dropped. */
  readonly removedResults: ReadonlyArray<{ readonly id: string; readonly name: string }>
  /** The index of the first changed message, from which the provider's cache is lost. */
  readonly firstChanged: number | undefined
  /** Whether `compactNow` or a `tiered` strategy ended over its target, or the trigger still holds afterwards. */
  readonly overTarget: boolean
  /** Signed thinking blocks that the edit made stale, and that were removed with it. */
  readonly thinkingRemoved: number
  /** The tag, and reason if any, of each error met on the way. */
  readonly errors: ReadonlyArray<string>
}

/** A compaction is under way, and has done nothing slow yet. A `Compaction` event follows, however it ends. */
export interface CompactionStartedEvent extends Pick<Report, "strategy" | "cause" | "messagesBefore" | "tokensBefore"> {
  readonly _tag: "CompactionStarted"
}

/** One model call that was answered, whether it was a turn's, a summary's or a sub-agent's. */
export interface CallUsageEvent extends CallTokens {
  readonly _tag: "Usage"
  readonly model: string | undefined
  readonly isSummary: boolean
  /** In dollars at list prices, if the registry has the model's. */
  readonly price: number | undefined
}

export interface CompactionEvent extends Report {
  readonly _tag: "Compaction"
}

/** The history was mended before a request, so that the provider would accept it. */
export interface RepairEvent {
  readonly _tag: "Repair"
  /** `stale-thinking`: the system prompt, the tools or an earlier message changed under signed thinking. */
  readonly cause: "broken-history" | "stale-thinking"
  readonly thinkingRemoved: number
}

/** The server has been cutting long prompts without saying so. Later requests stay under `limitTokens`. */
export interface TruncationEvent {
  readonly _tag: "Truncation"
  readonly limitTokens: number
}

export type Event =
  UsageEvent | CallUsageEvent | CompactionStartedEvent | CompactionEvent | RepairEvent | TruncationEvent

/** Receives events. It must not wait, since the turn waits for it. */
export type Sink = (event: Event) => Effect.Effect<unknown>

const SINK_KEY = "effect-compaction/Events/"

/** Each sink has a key of its own, so that contexts that are merged keep the listeners of both. */
export const listening = (sink: Sink): Context.Context<never> =>
  contextFromMap(new Map([[SINK_KEY + crypto.randomUUID(), sink]]))

export const sinksIn: (context: Context.Context<never>) => ReadonlyArray<Sink> = memo((context) =>
  [...servicesOf(context)].flatMap(([key, sink]) => (key.startsWith(SINK_KEY) ? [sink as Sink] : []))
)

export const publish = (sinks: ReadonlyArray<Sink>, event: () => Event): Effect.Effect<void> => {
  if (sinks.length === 0) return Effect.void
  const built = event()
  return Effect.forEach(sinks, (sink) => sink(built), { discard: true })
}
