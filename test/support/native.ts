/** A conversation with a real client, kept in each of the ways that a user can keep one. */
import { Chat, LanguageModel, Prompt, Tool, Toolkit } from "@effect/ai"
import { Effect, Ref, Schema, type Scope, Stream } from "effect"
import { Compaction, History, Strategy } from "effect-compaction"
import { concatPrompts, toolParameters } from "#test-compat"
import type { Json, Recorded, Server } from "../servers/index.js"

export const SYSTEM = "Be brief."
/** Over the least threshold that Anthropic takes. */
export const HUGE = `ancient ${"the fox ran to the old mill and back. ".repeat(7000)}`
export const opening = () => Prompt.make([{ role: "system", content: SYSTEM }])

export const toolkit = Toolkit.make(
  Tool.make("look", { parameters: toolParameters({ at: Schema.String }), success: Schema.String })
)
export const handlers = toolkit.toLayer({ look: ({ at }) => Effect.succeed(`saw ${at}`) })
export const LOOK = { name: "look", params: { at: "the map" } }

export const run = <A, E>(self: Effect.Effect<A, E, Scope.Scope | Tool.Handler<"look">>) =>
  Effect.runPromise(Effect.scoped(Effect.provide(self, handlers)))

export const wrapped = <E = never, R = never>(strategy: Strategy.Strategy<E, R> = Strategy.none, history = opening()) =>
  Effect.flatMap(Chat.fromPrompt(history), Compaction.chat(strategy))

export const say = (chat: Chat.Service, stream: boolean, prompt: Prompt.RawInput) =>
  stream
    ? Effect.map(Stream.runCollect(chat.streamText({ prompt, toolkit })), (parts) => [...parts])
    : Effect.map(chat.generateText({ prompt, toolkit }), (response) => response.content)

/** Both keepers write the history out as JSON and read it back after every turn. */
const keepers = {
  chat: (history: Prompt.Prompt, stream: boolean, prompt: Prompt.RawInput) =>
    Effect.gen(function* () {
      const chat = yield* wrapped(Strategy.none, history)
      yield* say(chat, stream, prompt)
      const reloaded = yield* Effect.flatMap(Chat.fromJson(yield* chat.exportJson), Compaction.chat(Strategy.none))
      return yield* Ref.get(reloaded.history)
    }),
  append: (history: Prompt.Prompt, stream: boolean, input: Prompt.RawInput) =>
    Effect.gen(function* () {
      const prompt = concatPrompts(history, input)
      const response = stream
        ? yield* Stream.runCollect(LanguageModel.streamText({ prompt, toolkit }))
        : yield* LanguageModel.generateText({ prompt, toolkit })
      return History.decode(JSON.parse(JSON.stringify(History.encode(History.append(prompt, response, { toolkit })))))
    })
}

export interface Way {
  readonly keeper: keyof typeof keepers
  readonly stream: boolean
}

export const ways: Array<Way> = (["chat", "append"] as const).flatMap((keeper) =>
  [false, true].map((stream) => ({ keeper, stream }))
)

export const converse = ({ keeper, stream }: Way, prompts: ReadonlyArray<Prompt.RawInput>, start = opening()) =>
  Effect.gen(function* () {
    let history = start
    for (const prompt of prompts) history = yield* keepers[keeper](history, stream, prompt)
    return history
  })

export const last = (server: Server): Recorded => server.requests.at(-1)!
export const sent = (request: Recorded): string => JSON.stringify(request.body)
export const inputOf = ({ body }: Recorded) => (body.input ?? body.messages) as ReadonlyArray<Json>
/** Only Effect 4's OpenAI client gives a reply a `type`. */
export const kindsOf = (request: Recorded) =>
  inputOf(request).map(({ role, type }) => (role === "assistant" ? role : (type ?? role)))
export const firstBlockOf = (request: Recorded) => (inputOf(request)[0]!.content as ReadonlyArray<Json>)[0]
