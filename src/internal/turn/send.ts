/** The step of a turn that calls the model, for a whole response or for a stream. */
import * as AiError from "@effect/ai/AiError"
import type * as Response from "@effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import {
  asAiError,
  forEachBatch,
  refusalOf,
  withContext,
  withMaskedSpans,
  withoutFiberLogs,
  withoutSecrets
} from "#compat"
import { type Emit, streamFrom } from "../base/streamFrom.js"
import { textOf } from "../base/text.js"
import { estimator } from "../measure/counter.js"
import { fullWindowFinish, SMALLEST_WINDOW } from "../providers/fullWindowReply.js"
import { endedSilently, incompleteness, messagesOf, type ResponseParts } from "../providers/response.js"
import { withShortestReply } from "../upstream/clientConfig.js"
import { watchRequestSpan } from "../upstream/requestSpan.js"
import { isUnknownFullWindow } from "../upstream/schemaError.js"
import type { Refusal } from "../upstream/types.js"
import type { Reply } from "./Reply.js"
import { admit, charge, type Request } from "./request.js"
import { retriesOf } from "./retry.js"
import type { CallOptions } from "./turnTypes.js"

export interface Generated {
  readonly content: ResponseParts
}

/** A `LanguageModel` without its generics. The wrappers pass options and responses through, so those types still hold. */
export interface Untyped {
  readonly generateText: (options: CallOptions) => Effect.Effect<Generated, unknown>
  readonly generateObject: (options: CallOptions) => Effect.Effect<Generated, unknown>
  readonly streamText: (options: CallOptions) => Stream.Stream<Response.AnyPart, unknown>
}

/** What the provider said, and the error for the caller if that is the end of it. */
interface Refused {
  readonly refusal: Refusal
  readonly error: unknown
}

/** Makes one request, and records what comes back in its `reply`. */
export type Send<A> = (request: Request) => Effect.Effect<{ readonly response: A } | Refused, unknown>

const modelOf = ({ turn }: Request): Untyped => turn.model as unknown as Untyped

/** A tool's own errors pass through as they are. */
const refused = (error: unknown): Effect.Effect<Refused, unknown> =>
  AiError.isAiError(error)
    ? Effect.succeed({ refusal: refusalOf(error), error: withoutSecrets(error) })
    : Effect.fail(error)

const watched = <A>({ context, reply }: Request, call: Effect.Effect<A, unknown>): Effect.Effect<A, unknown> =>
  withContext(withMaskedSpans(watchRequestSpan(call, (asked) => (reply.asked = asked))), context)

/** The same request as a stream shows why it was refused. It is free if it is refused again, and else is cut short. */
const askWhyItWasRefused = (request: Request, outcome: Refused): Effect.Effect<Refused> => {
  const { context, options, reply, turn } = request
  const { isReasonDropped, status } = outcome.refusal
  if (!isReasonDropped || status !== 400 || reply.started || retriesOf(turn) === 0) return Effect.succeed(outcome)
  const probe = Stream.runHead(modelOf(request).streamText({ ...options, disableToolCallResolution: true }))
  return Effect.match(Effect.andThen(admit(turn), withContext(withoutFiberLogs(withMaskedSpans(probe)), context)), {
    onFailure: (error) => {
      const refusal = AiError.isAiError(error) ? refusalOf(error) : undefined
      return refusal?.status === status ? { ...outcome, refusal } : outcome
    },
    onSuccess: () => outcome
  })
}

export const sendWhole: Send<Generated> = (request) => {
  const { options, reply, turn } = request
  const method = turn.method === "generateObject" ? turn.method : "generateText"
  return Effect.matchEffect(watched(request, modelOf(request)[method](options)), {
    onFailure: (error) => Effect.flatMap(refused(error), (outcome) => askWhyItWasRefused(request, outcome)),
    onSuccess: (response) => {
      reply.add(response.content)
      const incomplete = incompleteness(response.content, false)
      return incomplete === undefined ? Effect.succeed({ response }) : Effect.fail(asAiError(method, incomplete))
    }
  })
}

/**
 * OpenAI's client skips the stream events that report an overflow, which leaves a stream that just ends. The same
 * request without streaming shows whether that is why. It is free if so, and otherwise its reply is kept short.
 */
const askWhyItEnded = (request: Request): Effect.Effect<Refusal | undefined> => {
  const { context, messages, meter, options, turn } = request
  if (meter.size(messages) < 2 * SMALLEST_WINDOW || retriesOf(turn) === 0) return Effect.succeed(undefined)
  const probe = withMaskedSpans(modelOf(request).generateText({ ...options, disableToolCallResolution: true }))
  return Effect.matchEffect(Effect.andThen(admit(turn), withContext(probe, withShortestReply(context))), {
    onFailure: (error) => Effect.succeed(AiError.isAiError(error) ? refusalOf(error) : undefined),
    onSuccess: ({ content }) => Effect.as(charge(request, content), undefined)
  })
}

const ENDED = { response: undefined }

/** The clients end some failed streams as if they had succeeded. Those fail here, so that a caller can retry. */
const checkEnding: Send<void> = (request) => {
  const { parts } = request.reply
  const incomplete = incompleteness(parts, true)
  if (incomplete === undefined) return Effect.succeed(ENDED)
  const text = parts.flatMap((part) => (part.type === "error" ? [textOf(part.error)] : [])).join()
  return Effect.map(endedSilently(parts) ? askWhyItEnded(request) : Effect.succeed(undefined), (refusal) => ({
    refusal: refusal ?? { status: undefined, text },
    error: asAiError("streamText", incomplete)
  }))
}

const sendStreamed =
  (emit: Emit<Response.AnyPart>): Send<void> =>
  (request) => {
    const { messages, meter, options, reply } = request
    const receive = (batch: Iterable<Response.AnyPart>) => emit(reply.receive(batch))
    const received = withoutFiberLogs(forEachBatch(modelOf(request).streamText(options), receive))
    return Effect.matchEffect(watched(request, received), {
      onSuccess: () => checkEnding(request),
      onFailure: (error): ReturnType<Send<void>> => {
        if (!AiError.isAiError(error) || !isUnknownFullWindow(refusalOf(error))) return refused(error)
        const finish = fullWindowFinish(meter.size(messages), estimator.total(messagesOf(reply.parts)))
        return Effect.as(receive([finish]), ENDED)
      }
    })
  }

/** The parts of the responses to `turns`. Those of a request that was sent again are left out. */
export const streamOf = (
  turns: (send: Send<void>) => Effect.Effect<unknown, unknown>
): Stream.Stream<Response.AnyPart, unknown> =>
  streamFrom((emit) => {
    let last: Reply | undefined
    const send: Send<void> = (request) => ((last = request.reply), sendStreamed(emit)(request))
    const releaseWithheld = Effect.suspend(() => emit(last?.release() ?? []))
    return turns(send).pipe(
      Effect.tapError(() => releaseWithheld),
      Effect.andThen(releaseWithheld)
    )
  })
