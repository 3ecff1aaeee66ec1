/** What each strategy adds to a turn on which it has nothing to do, in a set-up like an application's. */
import * as Chat from "@effect/ai/Chat"
import * as LanguageModel from "@effect/ai/LanguageModel"
import * as Prompt from "@effect/ai/Prompt"
import * as Tool from "@effect/ai/Tool"
import * as Toolkit from "@effect/ai/Toolkit"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Schema from "effect/Schema"
import { Budget, Compaction, ContextWindowResolver, Strategy, Summarizer } from "../../../src/index.js"
import { modelLayer, roughUsage } from "../ours.js"
import { type Line, messageOf, promptOf, scriptOf, stepOf, withResponse } from "../script.js"
import type { Settings } from "../settings.js"
import { fileKey } from "../strategies.js"
import { figure, median, sideBySide, table } from "../timing.js"

const TURNS = 21
const NEVER = Budget.tokens(1e8)

const clamp = Strategy.clampOversized({ maxPartTokens: 50_000 })
const dedupe = Strategy.deduplicateFileReads({ fileKey })
const [window, clear] = [Strategy.slidingWindow(), Strategy.clearToolResults()]
const summarize = Strategy.provide(Strategy.summarize(), Summarizer.layerExtractive)

const STRATEGIES: Record<string, Strategy.Strategy<unknown>> = {
  none: Strategy.none,
  clampOversized: clamp,
  deduplicateFileReads: dedupe,
  truncateNewest: Strategy.truncateNewest({ max: NEVER }),
  "slidingWindow, or any size trigger": window,
  "a trigger in bytes": Strategy.whenOver(window, Budget.bytes(1e9)),
  "a predicate": Strategy.when(window, (_, usage) => usage.fraction > 0.9),
  "summarize, with provide": summarize,
  sequence: Strategy.sequence([clamp, dedupe, Strategy.tiered([clear, window], { target: NEVER })]),
  "Strategy.make": Strategy.make("same", Effect.succeed),
  auto: Strategy.auto()
}

const toolkit = Toolkit.make(
  ...Array.from({ length: 20 }, (_, at) => Tool.make(`tool_${at}`, { parameters: { path: Schema.String } }))
)

/** Starts on a history, and gives the effect to time for each tool step that follows. */
type Entry = (
  history: Prompt.Prompt,
  strategy: Strategy.Strategy<unknown>
) => Effect.Effect<(step: ReadonlyArray<Line>) => Work, unknown, LanguageModel.LanguageModel>
type Work = Effect.Effect<unknown, unknown, LanguageModel.LanguageModel>

const request = (step: ReadonlyArray<Line>): Prompt.Prompt => promptOf([{ role: "user", text: "Go on." }, ...step])
const joined = (a: Prompt.Prompt, b: Prompt.Prompt): Prompt.Prompt => Prompt.fromMessages(a.content.concat(b.content))

const ENTRIES: Record<string, Entry> = {
  prepare: (start, strategy) =>
    Effect.sync(() => {
      let history = start
      return ([call, result]) => {
        const answered = withResponse(history, call!, roughUsage(history))
        history = joined(answered, Prompt.fromMessages([messageOf(result!)]))
        return Compaction.prepare(history, strategy, { toolkit })
      }
    }),
  chat: (history, strategy) =>
    Effect.map(
      Effect.flatMap(Chat.fromPrompt(history), Compaction.chat(strategy)),
      (chat) => (step) => chat.generateText({ prompt: request(step) })
    ),
  layer: (start, strategy) =>
    Effect.map(Effect.provide(LanguageModel.LanguageModel, Compaction.layer(strategy)), (model) => {
      let history = start
      return (step) => {
        const prompt = joined(history, request(step))
        history = joined(prompt, promptOf([{ role: "reply", text: "Done." }]))
        return model.generateText({ prompt })
      }
    })
}

export const run = async ({ only, sizes = [1000, 10_000], text }: Settings): Promise<void> => {
  const model = modelLayer(() => "Done.", roughUsage)
  const runtime = ManagedRuntime.make(Layer.merge(model, ContextWindowResolver.layerFixed(1e9)))
  let files = 0
  const withNewFile = (line: Line): Line =>
    line.role === "call" ? { ...line, params: { path: `${files++}.ts` } } : line
  const histories = sizes.map((size) => promptOf(scriptOf(text, size).map(withNewFile)))

  const heads = Object.keys(ENTRIES).flatMap((entry) => sizes.map((size) => `${entry}, ${size.toLocaleString("en")}`))
  const row = table("An idle turn, by strategy (µs)", ["Strategy", ...heads])
  for (const [name, strategy] of Object.entries(STRATEGIES).filter(([name]) => only.test(name))) {
    const sample = Effect.fnUntraced(function* (entry: Entry, history: Prompt.Prompt) {
      const turnFor = yield* entry(history, strategy)
      const taken: Array<number> = []
      while (taken.length < TURNS) {
        const turn = turnFor(stepOf(text).map(withNewFile))
        const start = performance.now()
        yield* turn
        taken.push(performance.now() - start)
      }
      return median(taken)
    })
    const samplers = Object.values(ENTRIES).flatMap((entry) =>
      histories.map((history) => () => runtime.runPromise(sample(entry, history)))
    )
    row(name, ...(await sideBySide(samplers, 3000)).map((ms) => figure(ms * 1000)))
  }
}
