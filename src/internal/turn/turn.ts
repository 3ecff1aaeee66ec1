/** One turn of a wrapped chat or model: repair, compact if due, send, on an overflow go round again, save. */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { type Handlers, isInterruption, withContext } from "#compat"
import { ContextOverflowError } from "../base/errors.js"
import { withinTime } from "../base/withinTime.js"
import type { Messages } from "../history/parts.js"
import { definitionsOf } from "../providers/toolDefinitions.js"
import { compactIfDue } from "./compactIfDue.js"
import { keepLimits } from "./learntLimits.js"
import { charge, makeRequest, type Request } from "./request.js"
import { replyTo, salvage } from "./response.js"
import { repair } from "./repair.js"
import { afterFullWindow, afterRefusal, FIRST_TRY, isTentative, type Retry } from "./retry.js"
import { type Setup, toAiError, type Turn } from "./turnTypes.js"
import type { Send } from "./send.js"

/** The request that is out, and what to save if the turn ends now. */
interface Progress {
  request?: Request | undefined
  isSaving?: boolean
}

const attempt: <A>(
  turn: Turn,
  send: Send<A>,
  opening: Messages,
  retry: Retry,
  progress: Progress
) => Effect.Effect<A, unknown> = Effect.fnUntraced(function* (turn, send, opening, retry, progress) {
  const { method, session } = turn
  // A request that cannot be made to fit leaves no compaction behind.
  const fail = (error: unknown) =>
    Effect.andThen(
      error instanceof ContextOverflowError ? session.saveEdit(session.transcript) : Effect.void,
      Effect.fail(toAiError(method, error))
    )
  const orFail = <B>(self: Effect.Effect<B, unknown>) =>
    Effect.matchEffect(self, { onFailure: fail, onSuccess: Effect.succeed })

  const repaired = yield* repair(turn, opening, retry.refused === "signature")
  const compacted = yield* orFail(compactIfDue(turn, repaired, retry))
  const { transcript } = compacted
  if (!isTentative(retry)) {
    keepLimits(turn, compacted.meter, retry.limits)
    yield* session.saveEdit(transcript)
  }

  const request = (progress.request = yield* makeRequest(turn, compacted))
  const outcome = yield* send(request)

  if ("refusal" in outcome) {
    const next = yield* orFail(afterRefusal(request, outcome.refusal, retry))
    return yield* next === undefined ? Effect.fail(outcome.error) : attempt(turn, send, transcript, next, progress)
  }
  yield* charge(request, request.reply.parts)
  keepLimits(turn, compacted.meter, retry.limits, request)
  const save = Effect.suspend(() => {
    Object.assign(progress, { request, isSaving: true })
    return Effect.as(saveReply(request), outcome.response)
  })
  const next = afterFullWindow(request, retry)
  if (next === undefined) return yield* save
  // If there is no making room, a reply that was cut short is better than none.
  return yield* Effect.catchIf(
    attempt(turn, send, transcript, next, progress),
    (error) => request.reply.hasOutput && (error as Error).cause instanceof ContextOverflowError,
    () => save
  )
})

const saveReply = (request: Request): Effect.Effect<void, unknown> =>
  Effect.flatMap(replyTo(request), (reply) => request.turn.session.saveReply(request.transcript, reply))

/** Keeps the tools that ran. A caller who stops a reply halfway has still been heard, so that prompt stays too. */
const saveProgress = (
  { isSaving, request }: Progress,
  cause: Cause.Cause<unknown>
): Effect.Effect<unknown, unknown> => {
  if (request === undefined) return Effect.void
  const { reply, transcript, turn } = request
  const wasStopped = isInterruption(cause)
  const step = salvage(request)
  const keepStep =
    step.length > 0 || (wasStopped && reply.started) ? turn.session.saveProgress(transcript, step) : Effect.void
  return wasStopped && !isSaving && reply.started && reply.whole
    ? Effect.onError(withinTime(Effect.andThen(charge(request, reply.parts), saveReply(request))), () => keepStep)
    : keepStep
}

export const takeTurn = <A>(setup: Setup, send: Send<A>): Effect.Effect<A, unknown> =>
  Effect.gen(function* () {
    const { schema, toolChoice, toolkit: given } = setup.call
    const toolkit = Effect.isEffect(given) ? yield* given as Effect.Effect<Handlers, unknown> : (given as Handlers)
    const turn: Turn = { ...setup, toolkit, tools: setup.tools ?? definitionsOf({ schema, toolChoice, toolkit }) }
    const progress: Progress = {}
    return yield* Effect.onError(attempt(turn, send, setup.session.transcript, FIRST_TRY, progress), (cause) =>
      Effect.ignore(saveProgress(progress, cause))
    )
  }).pipe((self) => withContext(self, setup.context))
