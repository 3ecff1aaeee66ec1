/** The summariser that calls a `LanguageModel`. */
import type * as AiError from "@effect/ai/AiError"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import type * as Response from "@effect/ai/Response"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { type ModelService, refusalOf, withContext } from "#compat"
import type { ModelApiError } from "../base/errors.js"
import { userText } from "../history/parts.js"
import { outputLimitAmong, withOutputLimit, withSettings } from "../upstream/clientConfig.js"
import { finishOf, incompleteness, modelOf, type ResponseParts, usageOf } from "../providers/response.js"
import { fromAiError } from "./failure.js"
import { capOf, withRoomToReason } from "./limits.js"
import type { Request, Service, Summary } from "./service.js"

export interface CallOptions {
  /** The model's name, for its window and for receipts. A response's own name wins. */
  readonly modelId?: string | undefined
  /** Provider settings for the summary call alone, merged over the model's own, such as `{ max_tokens: 8000 }`. */
  readonly settings?: Readonly<Record<string, unknown>> | undefined
  /** The most tokens that a summary takes. The default is the output limit in `settings`, or else 8,000. */
  readonly maxOutputTokens?: number | undefined
  /** Makes a streaming request, for endpoints that take nothing else. A function also gets each piece of text. */
  readonly stream?: boolean | ((delta: string) => Effect.Effect<unknown>) | undefined
}

const textIn = (part: Response.AnyPart): string =>
  part.type === "text" ? part.text : part.type === "text-delta" ? part.delta : ""

/** What a response says of its model and its usage. */
export const reportOf = (parts: ResponseParts, modelId?: string): Omit<Summary, "text" | "incomplete"> => {
  const usage = usageOf(parts)
  return {
    modelId: modelOf(parts) ?? modelId,
    inputTokens: usage?.input,
    outputTokens: usage?.output,
    cachedTokens: usage?.cached,
    cacheWriteTokens: usage?.cacheWrite
  }
}

/** The client's own errors and spans can hold the key and the conversation, so neither is passed on. */
export const guarded = <A, R>(call: Effect.Effect<A, AiError.AiError, R>): Effect.Effect<A, ModelApiError, R> =>
  call.pipe(Effect.withTracerEnabled(false), Effect.mapError(fromAiError))

const summaryOf = (parts: ResponseParts, { modelId, stream }: CallOptions): Summary => {
  const reason = finishOf(parts)?.reason ?? "stop"
  const calledTool = reason === "tool-calls" || parts.some((part) => part.type === "tool-call")
  // Anthropic's client reports a full context window as `unknown`, so only a plain stop is a whole summary.
  const cutOff = reason !== "stop" || incompleteness(parts, Boolean(stream)) !== undefined
  return {
    text: parts.map(textIn).join(""),
    incomplete: calledTool ? "tool-call" : cutOff ? "cut-off" : undefined,
    ...reportOf(parts, modelId)
  }
}

/** A stream is measured by its length, since counting each piece would overstate it. */
const CHARS_PER_TOKEN = 4

/** A stream that goes past `limit` tokens is closed, and so has no finish. */
const respond = (
  model: ModelService,
  { instructions, prompt: text }: Request,
  { stream }: CallOptions,
  limit: number
) => {
  const prompt = Prompt.fromMessages([Prompt.makeMessage("system", { content: instructions }), userText(text)])
  if (!stream) return Effect.map(model.generateText({ prompt }), (response): ResponseParts => response.content)
  const parts: Array<Response.AnyPart> = []
  let left = CHARS_PER_TOKEN * limit
  const isWithinLimit = (part: Response.AnyPart): boolean => (left -= "delta" in part ? part.delta.length || 1 : 0) >= 0
  return Stream.runForEach(Stream.takeWhile(model.streamText({ prompt }), isWithinLimit), (part) => {
    parts.push(part)
    return stream !== true && part.type === "text-delta" ? stream(part.delta) : Effect.void
  }).pipe(Effect.map((): ResponseParts => parts))
}

/** A server may refuse a limit that is over the model's own or its window, or want it under another name. */
const refusesLimit = (error: AiError.AiError): boolean => {
  const { quotesModel, status = 400, text } = refusalOf(error)
  return (
    !quotesModel && status !== 429 && /max_(?:output_|completion_|new_)?tokens|in the (?:completion|output)/.test(text)
  )
}

/** A summariser on `own`, or else on the model of the conversation that it is called for. */
export const onModel = (own: ModelService | undefined, options: CallOptions, window?: number): Service => ({
  usesModel: true,
  window,
  maxOutputTokens: options.maxOutputTokens ?? outputLimitAmong(options.settings),
  summarize: Effect.fnUntraced(function* (request) {
    const context = yield* Effect.context<never>()
    const model = own ?? Option.getOrUndefined(Context.getOption(context, LanguageModel.LanguageModel))
    if (model === undefined) {
      const message = "Summarizer.layerLanguageModel has no model: pass one, or provide a LanguageModel"
      return yield* Effect.die(new Error(message))
    }
    const stated = outputLimitAmong(options.settings)
    const limit = withRoomToReason(stated ?? request.maxTokens ?? capOf(options))
    const call = Effect.suspend(() => respond(model, request, options, limit))
    const configured = withSettings(context, options.settings)
    const asConfigured = withContext(call, configured)
    if (stated !== undefined) return summaryOf(yield* guarded(asConfigured), options)
    const limited = withContext(call, withOutputLimit(configured, limit))
    return summaryOf(yield* guarded(Effect.catchIf(limited, refusesLimit, () => asConfigured)), options)
  })
})
