/** The step of a turn that brings the context under its strategy's trigger and under any learnt limit. */
import * as Effect from "effect/Effect"
import { offersRecall } from "../archive/recallContext.js"
import { factsOfAll } from "../history/historyFacts.js"
import type { Messages } from "../history/parts.js"
import { bytesOf, bytesWithoutOldFiles, fixedBytesOf } from "../measure/bytes.js"
import { Meter } from "../measure/Meter.js"
import { cacheMillisOf } from "../providers/request.js"
import { none } from "../strategy/none.js"
import type { Strategy } from "../strategy/Strategy.js"
import { strategyContext } from "./services.js"
import { knowledgeOf } from "./Conversation.js"
import { dropOldFiles } from "./dropOldFiles.js"
import { learntWith, overflowError } from "./learntLimits.js"
import { type TranscriptView, withEditedContext } from "./repair.js"
import type { Retry } from "./retry.js"
import { type Job, type Outcome, runStrategy, UNDER_LIMIT } from "./runStrategy.js"
import type { Turn } from "./turnTypes.js"

export interface Compacted extends TranscriptView {
  /** Made for the context as it was before. */
  readonly meter: Meter
}

/** Under Anthropic's 32 MB, with room for tool definitions. */
const DEFAULT_MAX_BYTES = 30_000_000

const transcriptFor = ({ session, tools }: Turn, history: Messages): Job["transcript"] =>
  session.recall === "archive"
    ? undefined
    : { history, canRecall: session.recall === "transcript" && offersRecall(tools) }

/** The size in tokens at which the text would be well under a limit in bytes, if it is over and can be brought under. */
const ceilingFor = (meter: Meter, maxBytes: number | undefined): number | undefined => {
  if (maxBytes === undefined) return undefined
  const bytes = bytesWithoutOldFiles(meter.origin)
  if (bytes <= maxBytes || fixedBytesOf(meter.origin) > maxBytes) return undefined
  return Math.floor((meter.size(meter.origin) * UNDER_LIMIT * maxBytes) / bytes)
}

export const compactIfDue = Effect.fnUntraced(function* (
  turn: Turn,
  start: TranscriptView,
  { limits, refused }: Retry
) {
  const { context, conversation, model, strategy } = turn
  const { learnt, usualModel } = knowledgeOf(conversation, start.transcript, model)
  const known = learntWith(learnt, limits)
  const meterOf = ({ messages }: TranscriptView) =>
    new Meter(context, messages, {
      limits: known.limits ?? {},
      usualModel,
      tools: turn.tools,
      cacheMillis: cacheMillisOf(turn.options.cache)
    })
  const run = (
    self: Strategy<unknown, unknown>,
    view: TranscriptView,
    meter: Meter,
    aim: Pick<Job, "ceiling" | "focus" | "target">
  ) => {
    const transcript = transcriptFor(turn, view.transcript)
    const job = { ...aim, meter, context: strategyContext(context, model), conversation, transcript }
    const outcome = runStrategy(self, aim.target ? "manual" : aim.ceiling === undefined ? "trigger" : "overflow", job)
    return Effect.map(outcome as Effect.Effect<Outcome, unknown>, (each) => withEditedContext(view, each.messages))
  }

  const meter = meterOf(start)
  const latest = refused === "size" ? limits.at(-1) : undefined
  const ceiling = latest?.unit === "tokens" ? latest.ceiling : ceilingFor(meter, known.maxBytes)
  const ifDue = () => run(strategy, start, meter, { ceiling })
  // A wrapper further out has seen to the model's request. One that fails is no reason to fail the turn.
  const { recall, requested } = turn.session
  let view = yield* requested === undefined || recall === "outer" || refused !== undefined || ceiling !== undefined
    ? ifDue()
    : Effect.matchEffect(run(strategy, start, meter, { ...requested, target: "default" }), {
        onFailure: ifDue,
        onSuccess: Effect.succeed
      })

  const { maxBytes = strategy === none ? Infinity : DEFAULT_MAX_BYTES } = known
  if (factsOfAll(view.messages).withFiles.length > 0 && bytesOf(view.messages) > maxBytes) {
    view = yield* run(dropOldFiles(UNDER_LIMIT * maxBytes), view, meterOf(view), { ceiling: Infinity })
  }

  const size = () => (latest?.unit === "bytes" ? bytesOf(view.messages) : meter.size(view.messages))
  if (latest !== undefined && (view === start || size() > (latest.stated ?? Infinity))) {
    return yield* overflowError(latest, meter, view.messages)
  }
  return { ...view, meter } satisfies Compacted
})
