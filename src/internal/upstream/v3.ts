/** Everything that the library needs from Effect 3 and that Effect 4 spells differently. */
import * as AiError from "@effect/ai/AiError"
import type * as Chat from "@effect/ai/Chat"
import type * as LanguageModel from "@effect/ai/LanguageModel"
import type * as Response from "@effect/ai/Response"
import * as Tool from "@effect/ai/Tool"
import type * as Toolkit from "@effect/ai/Toolkit"
import * as Cause from "effect/Cause"
import * as Chunk from "effect/Chunk"
import type * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as DefaultServices from "effect/DefaultServices"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import * as MetricLabel from "effect/MetricLabel"
import * as PubSub from "effect/PubSub"
import * as Option from "effect/Option"
import { isParseError } from "effect/ParseResult"
import * as Runtime from "effect/Runtime"
import * as Scheduler from "effect/Scheduler"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Stream from "effect/Stream"
import * as Tracer from "effect/Tracer"
import type { HandlerWatcher, Refusal, Reported } from "./types.js"

export type Tag<I, S> = Context.Tag<I, S>
export type Reference<S> = Context.Reference<never, S>
export type ChatService = Chat.Service
export type Persistence = Chat.Persistence.Service
export type ModelService = LanguageModel.Service
export type Handlers = Toolkit.WithHandler<Record<string, Tool.Any>>

export const service = <I, S>(key: string): Tag<I, S> => Context.GenericTag<I, S>(key)
export const reference = <S>(key: string, defaultValue: () => S): Reference<S> =>
  Context.Reference<never>()(key, { defaultValue })
export const servicesOf = (context: Context.Context<never>): ReadonlyMap<string, unknown> => context.unsafeMap
export const contextFromMap = (services: Map<string, unknown>): Context.Context<never> => Context.unsafeMake(services)
export const useContext = <A, E, R>(f: (context: Context.Context<never>) => Effect.Effect<A, E, R>) =>
  Effect.withFiberRuntime<A, E, R>((fiber) => f(fiber.currentContext))
export const withContext = <A, E>(self: Effect.Effect<A, E>, context: Context.Context<never>): Effect.Effect<A, E> =>
  Effect.mapInputContext(self, () => context)

export const makeLock = (): Effect.Semaphore => Effect.unsafeMakeSemaphore(1)
export const forkDetached = Effect.forkDaemon
export const isDurationInput = (value: unknown): boolean => Option.isSome(Duration.decodeUnknown(value))
export const isInterruption = Cause.isInterruptedOnly
export const scopedLayer = Layer.scopedContext
export const unwrapScoped = Stream.unwrapScoped
export const subscribe = <A>(pubsub: PubSub.PubSub<A>): Effect.Effect<Stream.Stream<A>, never, Scope.Scope> =>
  Effect.map(PubSub.subscribe(pubsub), (queue) => Stream.fromQueue(queue))
export const mapBatches = <A, E, R>(self: Stream.Stream<A, E, R>, f: (batch: Iterable<A>) => Array<A>) =>
  Stream.mapChunks(self, (batch) => Chunk.unsafeFromArray(f(batch)))
export const forEachBatch = <A, E>(self: Stream.Stream<A, E>, f: (batch: Iterable<A>) => Effect.Effect<void>) =>
  Stream.runForEachChunk(self, f)
/** The stream of the batches that `next` gives, until it gives none. */
export const streamOfBatches = <A, E>(next: Effect.Effect<ReadonlyArray<A> | undefined, E>): Stream.Stream<A, E> =>
  Stream.repeatEffectChunkOption(
    Effect.flatMap(Effect.mapError(next, Option.some), (batch) =>
      batch === undefined ? Effect.fail(Option.none()) : Effect.succeed(Chunk.unsafeFromArray(batch))
    )
  )
export const withClock = <A, E, R>(self: Effect.Effect<A, E, R>, clock: Clock.Clock): Effect.Effect<A, E, R> =>
  Effect.withClock(self, clock)
export const clockAt = (clock: Clock.Clock, nanos: bigint): Clock.Clock =>
  Object.assign(Object.create(clock), { unsafeCurrentTimeNanos: () => nanos })
export const clockReading = (clock: Clock.Clock, millis: () => number, sleep: Clock.Clock["sleep"]): Clock.Clock => {
  const nanos = (): bigint => BigInt(millis()) * 1_000_000n
  return Object.assign(Object.create(clock), {
    unsafeCurrentTimeMillis: millis,
    unsafeCurrentTimeNanos: nanos,
    currentTimeMillis: Effect.sync(millis),
    currentTimeNanos: Effect.sync(nanos),
    sleep
  })
}

/** Taken at import, so that fake timers installed by a test cannot stall a compaction. */
const nextTick = globalThis.setImmediate ?? setTimeout

/**
 * Lets timers and I/O run, which `Effect.yieldNow` does not. Under `runSync` there is nothing to let run. A
 * `ManagedRuntime` keeps the scheduler of `runSync` for good, but deferred.
 */
export const yieldToEventLoop: Effect.Effect<void> = Effect.withFiberRuntime((fiber) =>
  fiber.currentScheduler instanceof Scheduler.SyncScheduler && !fiber.currentScheduler.deferred
    ? Effect.void
    : Effect.async<void>((resume) => void nextTick(() => resume(Effect.void)))
)

export const labelled = <Type, In, Out>(
  metric: Metric.Metric<Type, In, Out>,
  labels: Record<string, string>
): Metric.Metric<Type, In, Out> =>
  Metric.taggedWithLabels(
    metric,
    Object.entries(labels).map(([key, value]) => MetricLabel.make(key, value))
  )

export const storedValue = (value: Option.Option<string>): string | undefined => Option.getOrUndefined(value)

/** The `Prompt` schema keeps only a message's first text part, and cannot read files back as it wrote them. */
export const stockStorageIsLossless: boolean = false

export const objectSchemaOf = (schema: unknown): unknown =>
  Schema.isSchema(schema) ? Tool.getJsonSchemaFromSchemaAst(schema.ast) : undefined
export const toolSchemaOf = (tool: Tool.Any): unknown => objectSchemaOf(tool.parametersSchema)
export const toolParameters = <Fields extends Schema.Struct.Fields>(fields: Fields): Fields => fields

export const watchHandlers = (toolkit: Handlers, watcher: HandlerWatcher): Handlers => ({
  tools: toolkit.tools,
  handle: (name, params) =>
    Effect.suspend(() => {
      const done = watcher(name, params, undefined)
      return Effect.onExit(toolkit.handle(name, params), (exit) =>
        Effect.sync(() => exit._tag === "Success" && done(exit.value))
      )
    })
})

export const reportedBy = ({ metadata, usage }: Response.FinishPart): Reported => {
  // Anthropic and Bedrock count cache reads and writes apart from the input; the others include them.
  const anthropic = metadata.anthropic as { usage?: { cache_creation_input_tokens?: number | null } } | undefined
  const bedrock = metadata.bedrock as { usage?: { cacheWriteInputTokens?: number } } | undefined
  const written = anthropic?.usage?.cache_creation_input_tokens ?? bedrock?.usage?.cacheWriteInputTokens ?? 0
  const apart = anthropic || bedrock ? written + (usage.cachedInputTokens ?? 0) : 0
  return {
    input: usage.inputTokens === undefined ? undefined : usage.inputTokens + apart,
    // Gemini counts its thoughts apart from the output.
    output:
      metadata.google && usage.reasoningTokens ? usage.reasoningTokens + (usage.outputTokens ?? 0) : usage.outputTokens,
    cached: usage.cachedInputTokens,
    cacheWrite: written || undefined
  }
}

export const asAiError = (method: string, cause: Error): AiError.AiError =>
  new AiError.UnknownError({ module: "Compaction", method, description: cause.message, cause })

export const refusalOf = (error: AiError.AiError): Refusal => {
  if (error._tag === "HttpResponseError") {
    const { body, method, module, reason, response } = error
    const isReasonDropped = module === "OpenRouterClient" && method === "createChatCompletion" && body === undefined
    return { status: response.status, text: reason === "StatusCode" ? (body ?? "") : "", isReasonDropped }
  }
  // A client reports an error body that its schema lacks, such as Anthropic's 413, as malformed output.
  const body = error.module.endsWith("Client") && isParseError(error.cause) ? Object(error.cause.issue.actual) : {}
  if (body.error ?? body.message) return { status: undefined, text: JSON.stringify(body.error ?? body) }
  const text = error._tag === "HttpRequestError" ? "" : `${error.description} ${error.cause}`
  return { status: undefined, text, quotesModel: error._tag === "MalformedOutput" }
}

/** The clients put the whole request, key and prompt included, in the error of a broken connection. */
export const withoutSecrets = (error: AiError.AiError): AiError.AiError => {
  if (error._tag !== "HttpRequestError" && error._tag !== "HttpResponseError") return error
  const { description, method, module } = error
  const common = { module, method, description, request: { ...error.request, headers: {}, urlParams: [] } }
  if (error._tag === "HttpRequestError") return new AiError.HttpRequestError({ ...common, reason: error.reason }, true)
  const body = error.reason === "StatusCode" && !error.body?.includes("HttpClientRequest") ? error.body : undefined
  return new AiError.HttpResponseError({ ...common, reason: error.reason, response: error.response, body }, true)
}

/** The default tracer keeps no spans, so it has nothing to hide. */
const masking = new WeakSet([Context.get(DefaultServices.liveServices, Tracer.Tracer)])
const maskingTracerFor = (inner: Tracer.Tracer): Tracer.Tracer => {
  const span: Tracer.Tracer["span"] = (...args) => {
    const self = inner.span(...args)
    const end = self.end.bind(self)
    const mask = Exit.mapError((error) => (AiError.isAiError(error) ? withoutSecrets(error) : error))
    self.end = (time, exit) => end(time, mask(exit))
    return self
  }
  const tracer = Tracer.make({ span, context: inner.context.bind(inner) })
  masking.add(tracer)
  return tracer
}

/** Keeps that raw error out of the client's own spans. */
export const withMaskedSpans = <A, E>(self: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.withFiberRuntime(({ currentTracer: tracer }) =>
    masking.has(tracer) ? self : Effect.withTracer(self, maskingTracerFor(tracer))
  )
export const withoutFiberLogs = <A, E>(self: Effect.Effect<A, E>): Effect.Effect<A, E> =>
  Effect.withUnhandledErrorLogLevel(self, Option.none())

export const encodedUsage = (input: number, output: number): typeof Response.Usage.Encoded => ({
  inputTokens: input,
  outputTokens: output,
  totalTokens: input + output
})

export const statusError = (status: number, body: string): AiError.AiError => {
  const request = { method: "POST", url: "test", urlParams: [], hash: Option.none(), headers: {} } as const
  const fields = { module: "TestModel", method: "request", request, response: { status, headers: {} }, body }
  return new AiError.HttpResponseError({ ...fields, reason: "StatusCode" })
}

/** Gives the spans that `self` opens directly, if `adopts` their name, a parent that is made only when one needs it. */
export const withLazyParentSpan = <A, E, R>(
  self: Effect.Effect<A, E, R>,
  parent: Effect.Effect<Tracer.AnySpan>,
  adopts: (name: string) => boolean
): Effect.Effect<A, E, R> =>
  Effect.flatMap(Effect.all([Effect.runtime<never>(), Effect.tracer]), ([runtime, inner]) => {
    const outer = Option.getOrUndefined(Context.getOption(runtime.context, Tracer.ParentSpan))
    const span: Tracer.Tracer["span"] = (name, given, ...rest) => {
      const isDirect = Option.getOrUndefined(given) === outer && !rest[4]?.root && adopts(name)
      return inner.span(name, isDirect ? Option.some(Runtime.runSync(runtime, parent)) : given, ...rest)
    }
    return Effect.withTracer(self, Tracer.make({ span, context: inner.context.bind(inner) }))
  })
