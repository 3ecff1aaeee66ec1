/** The step of a turn that makes messages for the transcript of what came back. */
import * as Effect from "effect/Effect"
import { stallOf, withMark } from "../history/marks.js"
import { type Messages, textOfMessage } from "../history/parts.js"
import { anchoredReply } from "../measure/usageAnchor.js"
import { STALLS_TO_LEARN } from "../measure/checkReportedUsage.js"
import { hasSignedThinking, withoutThinking } from "../providers/reasoning.js"
import { modelOf } from "../providers/response.js"
import { publish } from "../report/event.js"
import { identify } from "./Conversation.js"
import { keepLimits, limitFrom } from "./learntLimits.js"
import type { Request } from "./request.js"
import { overriddenLimitOf, retriesOf } from "./retry.js"
import { NEAR_LIMIT, sinksOf } from "./runStrategy.js"
import { COMPACTING } from "./turnTypes.js"

/** A warning is saved, as a mark on the reply, only if a signature in the reply covers it. */
const messagesFor = ({ messages, meter, reply: { asked, parts }, sentAt, turn, warning }: Request): Messages => {
  // Gemini's streams do not say which model wrote them.
  const model = identify(turn.conversation, turn.model, meter.window, modelOf(parts) ?? asked.model)
  const outputLimit = overriddenLimitOf(turn) === undefined ? asked.outputLimit : undefined
  const request = {
    model,
    at: sentAt,
    outputLimit,
    provider: meter.window.provider,
    tools: turn.tools,
    learnt: turn.conversation.learnt
  }
  const reply = anchoredReply(messages, parts, { ...request, unstored: warning && [warning] })
  if (warning === undefined || !reply.some(hasSignedThinking)) return reply
  const covering = anchoredReply([...messages, warning], parts, request)
  return covering.with(0, withMark(covering[0]!, { warning: textOfMessage(warning) }))
}

/** The size at which the server is cutting prompts, if its counts show that and a request can be made to fit it. */
const truncationIn = (reply: Messages, { messages, meter, turn }: Request): number | undefined => {
  // Under `Compaction.layer` the counts fall at each of its compactions. It watches the server itself.
  if (COMPACTING in turn.model) return undefined
  const { peak = 0, times = 0 } = reply.map(stallOf).find(Boolean) ?? {}
  const isNew = times >= STALLS_TO_LEARN && !(meter.window.learnt && meter.window.tokens <= peak)
  return isNew && retriesOf(turn) > 0 && meter.fixedTokens(messages) < NEAR_LIMIT * peak ? peak : undefined
}

/** What to add to the transcript for a whole response. */
export const replyTo = Effect.fnUntraced(function* (request: Request) {
  const { messages, meter, turn } = request
  const reply = messagesFor(request)
  const limit = truncationIn(reply, request)
  if (limit === undefined) return reply
  keepLimits(turn, meter, [limitFrom({ unit: "tokens", limit }, meter, messages)])
  yield* Effect.logWarning(`The server seems to cut prompts at ${limit} tokens. Later requests will stay under that.`)
  yield* publish(sinksOf(turn), () => ({ _tag: "Truncation", limitTokens: limit }))
  return messagesFor(request)
})

/** What to keep of a request that failed: the tools that ran. Its warning is not saved, so nor is its thinking. */
export const salvage = ({ messages, reply, warning }: Request): Messages => {
  const step = reply.salvage(messages)
  return warning === undefined ? step : withoutThinking(step)
}
