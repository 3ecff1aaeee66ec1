import * as AiError from "@effect/ai/AiError"
import type * as Response from "@effect/ai/Response"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import {
  asAiError,
  catchStream,
  discreetly,
  mapBatches,
  refusalOf,
  streamDiscreetly,
  withContext,
  withoutSecrets
} from "#compat"
import { textOf } from "../base/text.js"
import { withShortestReply } from "../providers/config.js"
import { type Caller, exchange, exchangeStream } from "../providers/exchange.js"
import { endedSilently, incompleteness, type ResponseParts } from "../providers/response.js"
import type { CallOptions, Turn } from "./Turn.js"

export interface Generated {
  readonly content: ResponseParts
}

/** A `LanguageModel` without its generics. The wrappers pass options and responses through, so those types still hold. */
export interface Untyped {
  readonly generateText: (options: CallOptions) => Effect.Effect<Generated, unknown>
  readonly generateObject: (options: CallOptions) => Effect.Effect<Generated, unknown>
  readonly streamText: (options: CallOptions) => Stream.Stream<Response.AnyPart, unknown>
}

export type Generate = "generateText" | "generateObject"

const modelOf = (turn: Turn): Untyped => {
  const model = turn.setup.model as unknown as Untyped
  const caller: Caller = { model, bill: (usage) => turn.bill(usage), started: () => turn.reply.started }
  return {
    generateText: (options) => exchange(caller, options, (sent) => model.generateText(sent)),
    generateObject: (options) => exchange(caller, options, (sent) => model.generateObject(sent)),
    streamText: (options) => exchangeStream(caller, options, (sent) => model.streamText(sent))
  }
}

/** Succeeds if the request is to be sent again. A tool's own errors pass through as they are. */
const retryOrFail = (turn: Turn, error: unknown): Effect.Effect<void, unknown> =>
  AiError.isAiError(error)
    ? Effect.flatMap(turn.recover(refusalOf(error)), (retry) =>
        retry ? Effect.void : Effect.fail(withoutSecrets(error))
      )
    : Effect.fail(error)

export const generate = (turn: Turn, method: Generate): Effect.Effect<Generated, unknown> =>
  Effect.flatMap(turn.prepare(), (options) =>
    Effect.matchEffect(discreetly(modelOf(turn)[method](options)), {
      onFailure: (error) => Effect.flatMap(retryOrFail(turn, error), () => generate(turn, method)),
      onSuccess: (response) => {
        const incomplete = incompleteness(response.content, false)
        if (incomplete === undefined) return Effect.succeed(response)
        turn.reply.receive(response.content)
        return Effect.fail(asAiError(method, incomplete))
      }
    })
  )

/** No model takes less, so a smaller request has not overflowed. */
const SMALLEST_WINDOW = 2048

/**
 * OpenAI's client skips the stream events that report an overflow, which leaves a stream that just ends. The same
 * request without streaming shows whether that is why. It is free if so, and otherwise its reply is kept short.
 */
const overflowedSilently = (turn: Turn, options: CallOptions): Effect.Effect<boolean, unknown> => {
  if (turn.size < SMALLEST_WINDOW || turn.setup.options.overflowRetries === 0) return Effect.succeed(false)
  const probe = discreetly(modelOf(turn).generateText({ ...options, disableToolCallResolution: true }))
  return Effect.matchEffect(Effect.andThen(turn.admit(), withContext(probe, withShortestReply(turn.setup.context))), {
    onFailure: (error) => (AiError.isAiError(error) ? turn.recover(refusalOf(error)) : Effect.succeed(false)),
    onSuccess: ({ content }) =>
      Effect.as(
        Effect.sync(() => turn.charge(content)),
        false
      )
  })
}

/** The clients end some failed streams as if they had succeeded. Those fail here, so that a caller can retry. */
const ending = Effect.fnUntraced(function* (turn: Turn, options: CallOptions) {
  const { reply } = turn
  const incomplete = incompleteness(reply.parts, true)
  if (incomplete === undefined) return Stream.fromIterable(reply.release())
  const errors = reply.parts.flatMap((part) => (part.type === "error" ? [textOf(part.error)] : []))
  const retry = yield* endedSilently(reply.parts)
    ? overflowedSilently(turn, options)
    : turn.recover({ status: undefined, text: errors.join() })
  if (retry) return stream(turn)
  return Stream.concat(Stream.fromIterable(reply.release()), Stream.fail(asAiError("streamText", incomplete)))
})

export const stream = (turn: Turn): Stream.Stream<Response.AnyPart, unknown> =>
  Stream.unwrap(
    Effect.map(turn.prepare(), (options) => {
      const { reply } = turn
      let retry = false
      const parts = mapBatches(streamDiscreetly(modelOf(turn).streamText(options)), (batch) => reply.receive(batch))
      const received = catchStream(parts, (error) =>
        Stream.drain(Stream.fromEffect(Effect.map(retryOrFail(turn, error), () => (retry = true))))
      )
      return Stream.concat(
        received,
        Stream.suspend(() => (retry ? stream(turn) : Stream.unwrap(ending(turn, options))))
      )
    })
  )
