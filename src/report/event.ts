import * as Effect from "effect/Effect"
import { reference } from "#compat"
import { sameContent, samePart, sharedPrefix } from "../history/equal.js"
import { type Messages, type Part, partsOf } from "../history/parts.js"
import type { ContextUsage } from "../measure/ContextUsage.js"

/** Sent before every request. The two readings differ only if that request was compacted. */
export interface UsageEvent {
  readonly _tag: "ContextUsage"
  readonly before: ContextUsage
  readonly after: ContextUsage
}

/** What one compaction did. It holds no message content. */
export interface Report {
  readonly strategy: string
  /** `fell-back`: applied, after a first choice failed. `skipped`: due, but nothing changed. */
  readonly outcome: "applied" | "fell-back" | "skipped" | "failed"
  readonly cause: "trigger" | "manual" | "overflow"
  readonly messagesBefore: number
  readonly messagesAfter: number
  readonly tokensBefore: number
  readonly tokensAfter: number
  /** The calls whose results were cleared, cut or dropped. */
  readonly removedResults: ReadonlyArray<{ readonly id: string; readonly name: string }>
  /** The index of the first changed message, from which the provider's cache is lost. */
  readonly firstChanged: number | undefined
  /** Whether a `tiered` strategy ended over its target, or the trigger still holds afterwards. */
  readonly overTarget: boolean
  /** Signed thinking blocks that the edit made stale, and that were removed with it. */
  readonly thinkingRemoved: number
  /** The tag, and reason if any, of each error met on the way. */
  readonly errors: ReadonlyArray<string>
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

export type Event = UsageEvent | CompactionEvent | RepairEvent

/** Takes an event without ever waiting. */
export type Sink = (event: Event) => Effect.Effect<unknown>

export const Sinks = reference<ReadonlyArray<Sink>>("effect-compaction/Events", () => [])

export const publish = (sinks: ReadonlyArray<Sink>, event: () => Event): Effect.Effect<void> => {
  if (sinks.length === 0) return Effect.void
  const built = event()
  return Effect.forEach(sinks, (sink) => sink(built), { discard: true })
}

/** An error's name and reason. Its message may quote the history or a key, so that is never reported. */
export const labelOf = (error: unknown): string => {
  const { _tag, name, reason } = (error ?? {}) as Record<string, unknown>
  const tag = [_tag, name].find((label) => typeof label === "string") ?? "Error"
  return tag === "ModelApiError" && /^[\w-]{1,32}$/.test(String(reason)) ? `${tag}: ${reason}` : String(tag)
}

const resultsIn = (messages: Messages, from: number) => {
  const results: Array<Extract<Part, { type: "tool-result" }>> = []
  for (let at = from; at < messages.length; at++) {
    for (const part of partsOf(messages[at]!)) if (part.type === "tool-result") results.push(part)
  }
  return results
}

export const changesOf = (before: Messages, after: Messages): Pick<Report, "firstChanged" | "removedResults"> => {
  if (before === after) return { firstChanged: undefined, removedResults: [] }
  const firstChanged = sharedPrefix(before, after, sameContent)
  const kept = resultsIn(after, firstChanged)
  const byIdentity = new Set(kept)
  // A strategy may have copied a result that it kept.
  const byId = new Map(kept.map((part) => [part.id, part]))
  const removedResults = resultsIn(before, firstChanged)
    .filter((part) => !byIdentity.has(part) && !(byId.has(part.id) && samePart(byId.get(part.id)!, part)))
    .map(({ id, name }) => ({ id, name }))
  return { firstChanged, removedResults }
}
