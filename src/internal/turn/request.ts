/** The step of a turn that makes the request from the compacted messages. Nothing that it adds is stored. */
import * as Prompt from "@effect/ai/Prompt"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { asAiError, watchHandlers } from "#compat"
import { CurrentTranscript, markingOtherTools } from "../archive/recallContext.js"
import { appended } from "../history/historyFacts.js"
import type { Message, Messages } from "../history/parts.js"
import { estimator } from "../measure/counter.js"
import { startRequest } from "../measure/UsageTracker.js"
import { carryPins } from "../providers/nativeBoundary.js"
import { targetOf } from "../measure/window.js"
import { handOverBlocks, hasBlocks, withoutBlocks } from "../providers/blocksForTransform.js"
import { requestOf } from "../providers/request.js"
import { messagesOf, modelOf, type ResponseParts, usageOf } from "../providers/response.js"
import { type CallUsageEvent, publish } from "../report/event.js"
import { meterRequest, meterTokens } from "../report/telemetry.js"
import { Payers, payersOf, publishCall, recordCall, trackersOf } from "../report/usage.js"
import { responseIdTrackerIn } from "../upstream/clientConfig.js"
import type { Reported } from "../upstream/types.js"
import type { Compacted } from "./compactIfDue.js"
import { answeringCompactTool } from "./compactTool.js"
import { Reply } from "./Reply.js"
import { gaugeOf, sinksOf } from "./runStrategy.js"
import { type CallOptions, COMPACTING, type Turn } from "./turnTypes.js"
import { warningFor } from "./warnings.js"

export interface Request extends Compacted {
  readonly turn: Turn
  /** Sent after `messages`. */
  readonly warning: Message | undefined
  readonly sentAt: number
  /** What to call the model with, and in which context. */
  readonly options: CallOptions
  readonly context: Context.Context<never>
  readonly reply: Reply
}

/** A model that `Compaction.layer` made counts its own calls, for the conversations around it too. */
const isCountedInside = ({ model }: Turn): boolean => COMPACTING in model

/** Counts a request against the run's limits, unless they forbid it. */
export const admit = (turn: Turn): Effect.Effect<void, unknown> => {
  if (isCountedInside(turn)) return Effect.void
  const refusal = startRequest(trackersOf(turn), 0)
  return refusal === undefined ? meterRequest("turn") : Effect.fail(asAiError(turn.method, refusal))
}

const record = (
  turn: Turn,
  models: ReadonlyArray<string | undefined>,
  usage: Reported,
  isSummary: boolean
): CallUsageEvent => {
  const { cache } = turn.options
  return recordCall(turn, {
    models,
    isSummary,
    usage,
    cachesForAnHour: typeof cache === "object" && cache.ttl === "1h"
  })
}

const writtenIn = (parts: ResponseParts): Messages => messagesOf(parts).filter(({ role }) => role === "assistant")

/** Adds a response's tokens to the run's usage. Those that a client does not report, as in Bedrock's streams, are estimated. */
export const charge = ({ messages, meter, reply, turn }: Request, parts: ResponseParts): Effect.Effect<void> => {
  const reported = usageOf(parts)
  if (reported === undefined || isCountedInside(turn)) return Effect.void
  const { input = meter.size(messages), output = estimator.total(writtenIn(parts)) } = reported
  const usage = { ...reported, input, output }
  const own = record(turn, [modelOf(parts), reply.asked.model, meter.window.model], usage, false)
  return Effect.andThen(
    meterTokens("turn", usage),
    Effect.forEach([...reply.billedApart.splice(0), own], (event) => publishCall(turn, event), { discard: true })
  )
}

/** The messages as the provider takes them. A model that `Compaction.layer` made sees to that itself. */
const shaped = (turn: Turn, { messages, meter, transcript }: Compacted, sent: Messages): Messages => {
  // With a tracker the server holds the conversation, and is sent only what is new. It cannot follow an edit.
  const tracker = responseIdTrackerIn(turn.context)
  if (tracker && !meter.anchorIn(messages)?.intact) tracker.clearUnsafe()
  if (COMPACTING in turn.model) return sent
  return requestOf(sent, targetOf(transcript, meter.window), tracker ? false : turn.options.cache)
}

export const makeRequest = Effect.fnUntraced(function* (turn: Turn, compacted: Compacted) {
  const { messages, meter, transcript } = compacted
  const { call, options, session, toolkit } = turn
  const warning = options.warnings && warningFor(messages, meter, trackersOf(turn)[0]!.usage, options.warnings)
  yield* admit(turn)
  yield* publish(sinksOf(turn), () => gaugeOf(meter, messages))

  const sent = shaped(turn, compacted, carryPins(warning ? appended(messages, [warning]) : messages))
  const reply = new Reply()
  // Tokens that the response does not report, such as those of a provider's own compaction, are billed apart.
  const handed = handOverBlocks(sent, Context.add(turn.context, Payers, payersOf(turn)), (usage, isSummary) => {
    if (!isCountedInside(turn))
      reply.billedApart.push(record(turn, [reply.asked.model, meter.window.model], usage, isSummary))
  })
  const prompt = Prompt.fromMessages(hasBlocks(messages) ? withoutBlocks(sent) : sent)
  const current = session.recall === "archive" ? undefined : { history: transcript, sent: prompt }
  return {
    ...compacted,
    turn,
    warning,
    sentAt: yield* Clock.currentTimeMillis,
    reply,
    options: {
      ...call,
      prompt,
      toolkit:
        toolkit && watchHandlers(markingOtherTools(answeringCompactTool(toolkit, turn, meter, messages)), reply.watch)
    },
    context: session.recall === "outer" ? handed : Context.add(handed, CurrentTranscript, current)
  } satisfies Request
})
