import type * as Chat from "@effect/ai/Chat"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { identity } from "effect/Function"
import type * as Scope from "effect/Scope"
import type * as Stream from "effect/Stream"
import { asAiError, type ChatService, makeLock, useContext, withContext } from "#compat"
import { deleteArchive, firstOfTranscript, readTranscript } from "../archive/chatArchive.js"
import { offersRecall } from "../archive/recallContext.js"
import type { ArchiveError, CompactionError, ReentryError, SaveError } from "../base/errors.js"
import { memo } from "../base/memo.js"
import * as Options from "../base/options.js"
import { withMark } from "../history/marks.js"
import type { Messages } from "../history/parts.js"
import { pendingCalls } from "../history/steps.js"
import { contextOf } from "../history/transcript.js"
import { type ContextUsage, Meter } from "../measure/Meter.js"
import { makeUsageTracker, type RunUsage } from "../measure/UsageTracker.js"
import { withLearnt } from "../measure/window.js"
import { finishOf } from "../providers/response.js"
import type { Event, Report } from "../report/event.js"
import { makeEventPubSub } from "../report/eventPubSub.js"
import { NO_STACK } from "../report/telemetry.js"
import { type Strategy, strategyRule } from "../strategy/Strategy.js"
import type { Summarizer } from "../summary/service.js"
import { responseIdTrackerIn } from "../upstream/clientConfig.js"
import { chatSession, openChat } from "./chatSession.js"
import { exportsOf, load, makeStamp, restore, save } from "./ChatStore.js"
import { captureContext, strategyContext } from "./services.js"
import { type Conversation, knowledgeOf } from "./Conversation.js"
import { exclusively, heldBy, waitingHolder } from "./locks.js"
import { checkCompactNowOptions, type CompactNowOptions } from "./compactNow.js"
import { type ChatOptions, checkChatOptions } from "./options.js"
import { QueuedCompaction, queuedReport } from "./QueuedCompaction.js"
import { withEditedContext } from "./repair.js"
import type { Reply } from "./Reply.js"
import { type Outcome, runStrategy } from "./runStrategy.js"
import { type Send, sendWhole, streamOf } from "./send.js"
import type { CallOptions, Method } from "./turnTypes.js"
import { takeTurn } from "./turn.js"

/** What a wrapped chat can do beyond a stock one. `E` is the strategy's error, `R` what summarising needs, and `S` the store's error. */
export interface Controls<E = never, R = never, S = never> {
  /**
   * Compacts now, whatever the trigger says, and stores the result. In one of this chat's own tool handlers it returns
   * at once with the outcome `queued`, and runs at the end of that step.
   */
  readonly compactNow: <E2 = never, R2 = never>(
    options?: CompactNowOptions<E2, R2>
  ) => Effect.Effect<Report, E | E2 | CompactionError | S, R | ModelFor<R2> | Exclude<R2, Supplied>>
  /** What the model knows now. `history` holds everything that was said. */
  readonly context: Effect.Effect<Prompt.Prompt>
  /** Every message in order, with those that have moved to an archive. */
  readonly transcript: Effect.Effect<Prompt.Prompt, ArchiveError>
  /** Keeps the first `count` messages of the transcript. `rewind(0)` deletes the conversation, and its archive too. */
  readonly rewind: (count: number) => Effect.Effect<void, ArchiveError | ReentryError | S>
  /** How full the window is with the context as it stands. */
  readonly contextUsage: Effect.Effect<ContextUsage>
  /** This chat's requests and tokens since it was wrapped, summaries and sub-agents included. */
  readonly usage: Effect.Effect<RunUsage>
  /** This chat's events from now until the scope closes. */
  readonly subscribe: Effect.Effect<Stream.Stream<Event>, never, Scope.Scope>
}

/** The services that a conversation's own model stands in for. */
export type Supplied = Summarizer | LanguageModel.LanguageModel

type ModelFor<R> = [Extract<R, Supplied>] extends [never] ? never : LanguageModel.LanguageModel

/** A drop-in chat that compacts, and is `Persisted` if the chat inside is. */
export type CompactingChat<C extends ChatService = ChatService, E = never, R = never> = (C extends Chat.Persisted
  ? Chat.Persisted
  : ChatService) &
  Controls<E, ModelFor<R>, C extends Chat.Persisted ? SaveError : never>

type Manual = CompactNowOptions<unknown, unknown>

/** By history, so that two wrappers of one chat take turns too. */
const lockOf = memo((_: ChatService["history"]) => makeLock())
const queueOf = memo((_: ChatService["history"]) => new QueuedCompaction())

/** Effect 4's `maxSteps` goes on while a round ends in calls that all have their results. */
const wantsAnotherRound = ({ parts }: Reply, messages: Messages): boolean =>
  finishOf(parts)?.reason === "tool-calls" && messages.at(-1)?.role === "tool" && pendingCalls(messages).length === 0

export const wrap = Effect.fnUntraced(function* (
  inner: ChatService,
  strategy: Strategy<unknown, unknown>,
  options: ChatOptions
) {
  const withCaptured = yield* captureContext
  const events = yield* makeEventPubSub
  const lock = lockOf(inner.history)
  const queued = queueOf(inner.history)
  const conversation: Conversation = { tracker: makeUsageTracker(options.limits) }
  /** Whether a request has offered the recall tools, so that `compactNow` may name ids. */
  let canRecall = false
  yield* restore(inner)

  const withServices = <A, E>(f: (context: Context.Context<never>) => Effect.Effect<A, E>): Effect.Effect<A, E> =>
    useContext((current) => withContext(f(withCaptured(current)), withCaptured(current)))

  /** One call of the chat. It is one turn, or with `maxSteps` one for each round. */
  const converse = <A>(method: Method, call: CallOptions, send: Send<A>, maxSteps = 1): Effect.Effect<A, unknown> => {
    const rounds = Effect.fnUntraced(function* (services: Context.Context<never>) {
      const model = Context.get(services as Context.Context<LanguageModel.LanguageModel>, LanguageModel.LanguageModel)
      const [prompt, stamp] = [Prompt.make(call.prompt).content, yield* makeStamp(inner)]
      let reply: Reply | undefined
      const context = heldBy(services, { lock, isWaiting: () => reply?.hasUnfinishedTool === true })
      const watched: Send<A> = (request) => {
        reply = request.reply
        canRecall = offersRecall(request.turn.tools)
        return send(request)
      }
      const queueCompaction = (focus: string) => enqueue(services, { focus })
      // One that an interruption left over.
      yield* queued.run
      for (let step = 1; ; step++) {
        let continues = false
        const continuesAfter = (messages: Messages) =>
          (continues = step < maxSteps && wantsAnotherRound(reply!, messages))
        const session = yield* chatSession(inner, options, { method, prompt, stamp, continuesAfter })
        const setup = {
          strategy,
          options,
          conversation,
          context,
          model,
          method,
          call,
          session: { ...session, queueCompaction }
        }
        const response = yield* Effect.ensuring(
          takeTurn(setup, watched),
          Effect.sync(() => (reply = undefined))
        ).pipe(Effect.tapError(() => queued.run))
        yield* queued.run
        if (!continues) return response
      }
    })
    const operation = `Chat.${method}`
    const locked = exclusively(lock, operation, withServices(rounds), (error) => asAiError(method, error))
    return Effect.withSpan(locked, operation, NO_STACK)
  }

  const meterOf = (context: Context.Context<never>, transcript: Messages): Meter => {
    const { learnt, usualModel } = knowledgeOf(conversation, transcript)
    return new Meter(context, contextOf(transcript), { limits: learnt.limits, usualModel })
  }

  const compactNow = Effect.fnUntraced(function* (context: Context.Context<never>, request: Manual) {
    const { recall, save, transcript } = yield* openChat(inner, options)
    const meter = meterOf(context, transcript)
    const { messages, report } = yield* runStrategy(request.strategy ?? strategy, "manual", {
      conversation,
      context: strategyContext(context),
      meter,
      focus: request.focus,
      target: request.target ?? "default",
      transcript: { history: transcript, canRecall: canRecall && recall === "transcript" }
    }) as Effect.Effect<Outcome, unknown>
    if (messages !== meter.origin)
      yield* save(withEditedContext({ transcript, messages: meter.origin }, messages).transcript)
    return report()
  })

  const enqueue = (context: Context.Context<never>, request: Manual): void =>
    queued.add(request.focus, (focus) => withContext(compactNow(context, { ...request, focus }), context))

  const compactLater = Effect.fnUntraced(function* (context: Context.Context<never>, request: Manual) {
    enqueue(context, request)
    const meter = meterOf(context, yield* load(inner))
    yield* meter.load(meter.origin)
    return queuedReport((request.strategy ?? strategy).name, meter)
  })

  const rewind = Effect.fnUntraced(function* (context: Context.Context<never>, count: number) {
    responseIdTrackerIn(context)?.clearUnsafe()
    queued.clear()
    const { save, transcript } = yield* openChat(inner, options)
    const { learnt } = knowledgeOf(conversation, transcript)
    if (count === 0) return yield* Effect.andThen(deleteArchive(transcript), save([]))
    const kept = yield* firstOfTranscript(transcript, count)
    // What is now the last message may once have ended a failed turn. The next prompt is no retry of that.
    const isCut = kept.at(-1) !== transcript.at(-1)
    yield* save(withLearnt(isCut ? kept.with(-1, withMark(kept.at(-1)!, { retry: undefined })) : kept, learnt))
  })

  return {
    ...inner,
    ...exportsOf(inner),
    ...("save" in inner && { save: save(inner) }),
    generateText: (call: CallOptions) => converse("generateText", call, sendWhole),
    generateObject: (call: CallOptions) => converse("generateObject", call, sendWhole),
    streamText: ({ maxSteps, ...call }: CallOptions & { readonly maxSteps?: number }) =>
      streamOf((send) => converse("streamText", call, send, maxSteps)),
    compactNow: (request?: Manual) => {
      checkCompactNowOptions(request)
      return Effect.flatMap(waitingHolder(lock), (holder) =>
        holder === undefined
          ? lock.withPermits(1)(withServices((context) => compactNow(context, request ?? {})))
          : withServices((context) => compactLater(context, request ?? {}))
      )
    },
    rewind: (count: number) => {
      Options.check("chat.rewind", "count", count, Options.integer(0))
      return exclusively(
        lock,
        "rewind",
        withServices((context) => rewind(context, count)),
        identity
      )
    },
    context: Effect.map(load(inner), (history) => Prompt.fromMessages(contextOf(history))),
    transcript: withServices(() => Effect.map(Effect.flatMap(load(inner), readTranscript), Prompt.fromMessages)),
    contextUsage: withServices((context) =>
      Effect.flatMap(load(inner), (history) => {
        const meter = meterOf(context, history)
        return Effect.map(meter.load(meter.origin), () => meter.usage(meter.origin))
      })
    ),
    usage: Effect.sync(() => conversation.tracker.usage),
    subscribe: Effect.suspend(() => ((conversation.sink = events.sink), events.subscribe))
  }
})

/**
 * Makes a `Chat` compact itself before each request. Its history keeps everything that was said, a compaction is saved
 * with it, signed reasoning survives, and an overflow is answered by compacting and trying again.
 * Summaries use the conversation's own model unless a `Summarizer` is
 * provided. The library's errors reach the caller as the `cause` of an `AiError`.
 *
 * @example
 * ```ts
 * import { Chat } from "@effect/ai"
 * import { Effect } from "effect"
 * import { Compaction, Strategy } from "effect-compaction"
 *
 * const program = Effect.gen(function* () {
 *   const chat = yield* Chat.empty.pipe(Effect.flatMap(Compaction.chat(Strategy.auto())))
 *   return yield* chat.generateText({ prompt: "Hello" })
 * })
 * ```
 */
export const chat = <E, R>(strategy: Strategy<E, R>, options: ChatOptions = {}) => {
  Options.check("Compaction.chat", "strategy", strategy, strategyRule)
  checkChatOptions("Compaction.chat", options)
  return <C extends ChatService>(self: C): Effect.Effect<CompactingChat<C, E, R>, never, Exclude<R, Supplied>> =>
    wrap(self, strategy, options) as never
}
