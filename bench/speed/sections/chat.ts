/** A wrapped chat against a stock one, on a model that answers at once, with and without a real client in between. */
import * as Chat from "@effect/ai/Chat"
import type * as LanguageModel from "@effect/ai/LanguageModel"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Ref from "effect/Ref"
import * as Stream from "effect/Stream"
import { Compaction, Strategy, Tokenizer } from "../../../src/index.js"
import { anthropicLayer } from "../anthropic.js"
import { modelLayer, ROOMY, roughUsage } from "../ours.js"
import { promptOf, quarter, scriptOf } from "../script.js"
import type { Settings } from "../settings.js"
import { figure, median, sideBySide, table, times } from "../timing.js"

type Wrap = (chat: Chat.Service) => Effect.Effect<Chat.Service>
type Turn = (chat: Chat.Service, wrap: Wrap) => Effect.Effect<unknown, unknown, LanguageModel.LanguageModel>

export const run = async ({ only, sizes = [1000], text }: Settings): Promise<void> => {
  const [request, reply] = [{ prompt: text(300) }, text(500)]
  const model = Layer.merge(
    modelLayer(() => reply, roughUsage),
    ROOMY
  )
  const runtimes = {
    "no client": ManagedRuntime.make(model),
    "Anthropic client": ManagedRuntime.make(Layer.merge(anthropicLayer(reply), ROOMY))
  }
  const wrapped: Wrap = Compaction.chat(Strategy.auto())
  const reload: Turn = (chat, wrap) =>
    Effect.flatMap(chat.exportJson, Chat.fromJson).pipe(
      Effect.flatMap(wrap),
      Effect.tap((loaded) => loaded.generateText(request)),
      Effect.flatMap((loaded) => Ref.get(loaded.history)),
      Effect.flatMap((history) => Ref.set(chat.history, history))
    )
  const turns: Record<string, Turn> = {
    generateText: (chat) => chat.generateText(request),
    streamText: (chat) => Stream.runDrain(chat.streamText(request)),
    "save, load and generateText": reload
  }

  const row = table("An idle turn of a chat (µs)", ["Turn", "Model", "Messages", "Stock", "Wrapped", "Ratio"])
  for (const size of sizes) {
    const history = promptOf(scriptOf(text, size))
    for (const [name, turn] of Object.entries(turns).filter(([name]) => only.test(name))) {
      const sample = Effect.fnUntraced(function* (wrap: Wrap) {
        const chat = yield* Effect.flatMap(Chat.fromPrompt(history), wrap)
        const taken: Array<number> = []
        while (taken.length < (turn === reload ? 3 : 9)) {
          const start = performance.now()
          yield* turn(chat, wrap)
          taken.push(performance.now() - start)
        }
        return median(taken)
      })
      for (const [client, runtime] of Object.entries(runtimes)) {
        const samplers = [Effect.succeed, wrapped].map((wrap) => () => runtime.runPromise(sample(wrap)))
        const [stock, ours] = await sideBySide(samplers, 3000)
        row(name, client, size, figure(stock! * 1000), figure(ours! * 1000), times(ours! / stock!))
      }
    }
  }

  let counted = 0
  const counting = Tokenizer.layer((piece) => ((counted += piece.length), quarter(piece)))
  await Effect.gen(function* () {
    const chat = yield* Effect.flatMap(Chat.fromPrompt(promptOf(scriptOf(text, 1000))), wrapped)
    yield* chat.generateText(request)
    counted = 0
    yield* reload(chat, wrapped)
  }).pipe(Effect.provide(Layer.merge(model, counting)), Effect.runPromise)
  console.log(`\nAfter a reload it counted ${counted} characters. The new request has ${request.prompt.length}.`)
}
