import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type { PendingArchive } from "../archive/PendingArchive.js"
import type { TranscriptIds } from "../archive/positions.js"
import type { Receipt } from "../history/marks.js"
import type { Messages } from "../history/parts.js"
import { CurrentMeter, type Meter } from "../measure/Meter.js"
import type { Report } from "../report/event.js"
import { SummaryCaller } from "../summary/callAccounting.js"

/** What the strategies of one compaction tell the runner, besides their result. */
export interface Findings {
  /** Whether any trigger fired. A strategy with none runs on every request, and its doing nothing is no news. */
  triggered: boolean
  overTarget: boolean
  summaryCalls: number
  /** Tells listeners, once, that the compaction is under way. Run it as soon as that is certain. */
  readonly announceStart: Effect.Effect<void>
  readonly errors: Array<string>
  /** For each receipt written: those of this compaction that it replaced, and then itself. */
  readonly receipts: Map<Receipt | undefined, ReadonlyArray<Receipt>>
}

export const noFindings = (announceStart: Effect.Effect<void> = Effect.void): Findings => ({
  triggered: false,
  overTarget: false,
  summaryCalls: 0,
  announceStart,
  errors: [],
  receipts: new Map()
})

/** One compaction, as the runner hands it down through the combinators. */
export interface Run {
  readonly meter: Meter
  readonly cause: Report["cause"]
  readonly focus: string | undefined
  /** Whether a caller or a combinator has already decided that this strategy runs. */
  readonly isDecided: boolean
  /** Whether another strategy takes over if this one fails. */
  readonly hasFallback?: boolean | undefined
  /** The test on size that the user set as the trigger, if it is why this strategy runs. */
  readonly isOver?: ((messages: Messages, meter: Meter) => boolean) | undefined
  /** The size that a combinator is aiming for. */
  readonly target: number
  /** The size to get under, whatever the strategy's own targets and tails are. */
  readonly ceiling: number
  /** Where removed content goes, if there is an archive. */
  readonly pendingArchive: PendingArchive | undefined
  /** In a chat, ids name places in its transcript, and not entries. */
  readonly transcriptIds: TranscriptIds | undefined
  /** Whether the model has the tool that reads an id. If not, no text mentions one. */
  readonly canRecall: boolean
  /** Archives nothing and reports to nobody. */
  readonly dry: boolean
  readonly findings: Findings
}

/** Tells the services that a strategy calls what they need to know of the run. */
export const withRun = (context: Context.Context<never>, { cause, dry, findings, focus, meter }: Run) =>
  Context.add(Context.add(context, CurrentMeter, meter), SummaryCaller, {
    // No turn waits on a manual compaction.
    reserved: cause === "manual" ? 0 : 1,
    focus,
    dry,
    announceStart: findings.announceStart,
    onCall: () => (findings.summaryCalls++, findings.errors.length)
  })
