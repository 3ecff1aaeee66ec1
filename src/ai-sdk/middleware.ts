import * as AiError from "@effect/ai/AiError"
import * as Prompt from "@effect/ai/Prompt"
import type { LanguageModelMiddleware } from "ai"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Options from "../internal/base/options.js"
import type { Definition } from "../internal/providers/toolDefinitions.js"
import { type Strategy, strategyRule } from "../internal/strategy/Strategy.js"
import type { Supplied } from "../internal/turn/chat.js"
import { makeLayerCache } from "../internal/turn/layer.js"
import type { LayerCache } from "../internal/turn/LayerCache.js"
import { tenantOf } from "../internal/turn/LayerStore.js"
import { checkLayerOptions, type LayerOptions } from "../internal/turn/options.js"
import type { Send } from "../internal/turn/send.js"
import type { Method } from "../internal/turn/turnTypes.js"
import { takeTurn } from "../internal/turn/turn.js"
import { withDestination } from "../internal/upstream/clientConfig.js"
import { languageModelOf } from "./languageModel.js"
import { RecentPrompts } from "./RecentPrompts.js"
import { definitionsFor, destinationFor, marksItsOwnCache } from "./request.js"
import { generate, type Run, stream } from "./send.js"
import { toHistory } from "./toHistory.js"
import type { Model, Params } from "./types.js"

export interface MiddlewareOptions<R = never> extends LayerOptions {
  /** The services, such as a `Tokenizer` or a `Summarizer`. It is built at the first call, and never released. */
  readonly layer?: Layer.Layer<R, unknown> | undefined
  /** In place of `layer`: an application's own runtime, which it disposes of. */
  readonly runtime?: ManagedRuntime.ManagedRuntime<R, unknown> | undefined
}

/** A strategy that needs services cannot be given without them. */
type OptionsFor<R> = [R] extends [never]
  ? [options?: MiddlewareOptions]
  : [options: MiddlewareOptions<R> & ({ readonly layer: object } | { readonly runtime: object })]

const RULES = {
  layer: Options.rule("a Layer", Layer.isLayer),
  runtime: Options.rule("a ManagedRuntime", ManagedRuntime.isManagedRuntime)
}

/** A turn wraps its own errors to fit `LanguageModel`. A promise can reject with them as they are. */
const unwrapped = (error: unknown): unknown =>
  AiError.isAiError(error) && error.module === "Compaction" ? error.cause : error

/**
 * Makes a model of the AI SDK compact, cache and recover from overflows. The caller keeps the whole history, and the
 * middleware remembers what it made of recent ones, so make it once and use it for every call.
 *
 * @example
 * ```ts
 * import { anthropic } from "@ai-sdk/anthropic"
 * import { wrapLanguageModel } from "ai"
 * import { Strategy } from "effect-compaction"
 * import { middleware } from "effect-compaction/ai-sdk"
 *
 * const model = wrapLanguageModel({ model: anthropic("claude-sonnet-4-5"), middleware: middleware(Strategy.auto()) })
 * ```
 */
export const middleware = <E, R>(
  strategy: Strategy<E, R>,
  ...[given = {}]: OptionsFor<Exclude<NoInfer<R>, Supplied>>
): LanguageModelMiddleware => {
  Options.check("middleware", "strategy", strategy, strategyRule)
  checkLayerOptions(given, "middleware", RULES)
  const { layer, runtime: own, ...options } = given as MiddlewareOptions
  if (layer && own) throw new RangeError("middleware: give a layer or a runtime, not both")
  const runtime = own ?? ManagedRuntime.make(layer ?? Layer.empty)
  const prompts = new RecentPrompts(toHistory)
  let cache: LayerCache | undefined
  let tools: ReadonlyArray<Definition> = []

  const turn = Effect.fnUntraced(function* <A>(method: Method, model: Model, params: Params, send: Send<A>) {
    const context = withDestination(yield* Effect.context<never>(), destinationFor(model, params))
    cache ??= yield* makeLayerCache
    const messages = prompts.convert(params.prompt)
    const tenant = tenantOf(context, messages)
    const { conversation, ...session } = yield* cache.open(messages, tenant)
    const setup = {
      strategy,
      options: marksItsOwnCache(params) ? { ...options, cache: false } : options,
      conversation,
      context,
      model: yield* languageModelOf(model, params),
      method,
      call: { prompt: Prompt.fromMessages(session.transcript) },
      tools: (tools = definitionsFor(params, tools)),
      session: { ...session, recall: tenant.archive === undefined ? "context" : "archive" } as const
    }
    return yield* takeTurn(setup, send)
  })

  const runner =
    (method: Method, model: Model, params: Params): Run =>
    async (send, signal) => {
      signal?.throwIfAborted()
      const exit = await runtime.runPromiseExit(turn(method, model, params, send), { signal })
      if (Exit.isSuccess(exit)) return exit.value
      signal?.throwIfAborted()
      throw unwrapped(Cause.squash(exit.cause))
    }

  return {
    specificationVersion: "v4",
    wrapGenerate: ({ model, params }) => generate(runner("generateText", model, params), model, params),
    wrapStream: ({ model, params }) => stream(runner("streamText", model, params), model, params)
  }
}
