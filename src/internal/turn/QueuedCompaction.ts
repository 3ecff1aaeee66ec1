import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { isInterruption } from "#compat"
import type { Meter } from "../measure/Meter.js"
import { labelOf } from "../report/errorLabel.js"
import { type Report } from "../report/event.js"

/** Nothing has changed yet. */
export const queuedReport = (strategy: string, meter: Meter): Report => ({
  strategy,
  outcome: "queued",
  cause: "manual",
  messagesBefore: meter.origin.length,
  messagesAfter: meter.origin.length,
  tokensBefore: meter.size(meter.origin),
  tokensAfter: meter.size(meter.origin),
  removedResults: [],
  firstChanged: undefined,
  overTarget: false,
  thinkingRemoved: 0,
  errors: []
})

type Compact = (focus: string) => Effect.Effect<unknown, unknown>

/** The compaction that a chat's tool handlers have asked for. Several requests make one, with the focus of each. */
export class QueuedCompaction {
  private compact: Compact | undefined
  private readonly focuses = new Set<string>()

  add(focus: string | undefined, compact: Compact): void {
    this.compact = compact
    if (focus !== undefined) this.focuses.add(focus)
  }

  clear(): void {
    this.compact = undefined
    this.focuses.clear()
  }

  /** Hold the chat's lock. The step before it is already saved, so a failure is only logged. If interrupted, it stays. */
  readonly run: Effect.Effect<void> = Effect.suspend(() => {
    if (this.compact === undefined) return Effect.void
    return this.compact([...this.focuses].join("\n")).pipe(
      Effect.tapError((error) => Effect.logWarning(`A queued compaction failed: ${labelOf(error)}`)),
      Effect.ignore,
      Effect.onExit((exit) => Effect.sync(() => (Exit.isFailure(exit) && isInterruption(exit.cause)) || this.clear()))
    )
  })
}
