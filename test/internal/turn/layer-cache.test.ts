import { LanguageModel } from "@effect/ai"
import * as KeyValueStore from "@effect/platform/KeyValueStore"
import { Effect, Layer } from "effect"
import { Archive, Budget, Compaction, Strategy } from "effect-compaction"
import { TestHistory, TestModel, TestSummarizer } from "effect-compaction/testing"
import { describe, expect, it } from "vitest"
import { play, smallTalk, textsIn } from "../../support/chats.js"

const strategy = Strategy.summarize({ keep: Budget.messages(2) }).pipe(Strategy.whenOver(Budget.messages(14)))
const after = (turns, topic = "") => TestHistory.prompt(smallTalk(turns, 100, topic).content, TestHistory.user("Hi"))
const later = (turns, topic) =>
  TestHistory.prompt(
    after(turns, topic).content,
    ...["a", "b"].flatMap((text) => [TestHistory.assistant(text), TestHistory.user(text)])
  )
const send = (prompt) => LanguageModel.generateText({ prompt })
const process = (model) => Layer.provide(Compaction.layer(strategy), model.layer)

describe.each([
  ["in memory", Layer.empty],
  ["with a store", KeyValueStore.layerMemory]
])("%s, equal histories", (_, store) => {
  it("share nothing between summarisers, each of which is known again when its layer is rebuilt", () => {
    const model = TestModel.make()
    const tenants = ["Ann's notes.", "Bob's notes."].map((text) => TestSummarizer.make({ text: () => text }))
    return play(
      function* () {
        for (const prompt of [after(10), later(10)]) {
          for (const { layer } of tenants) yield* Effect.provide(send(prompt), layer)
        }
        expect(
          model.requests.map(({ prompt }) =>
            textsIn(prompt)
              .join()
              .match(/Ann|Bob/g)
              .join()
          )
        ).toEqual(["Ann", "Bob", "Ann", "Bob"])
        expect(tenants.map(({ requests }) => requests.length)).toEqual([1, 1])
      },
      Layer.provide(process(model), store)
    )
  })

  it.each([
    ["as it came", (text) => text],
    ["trimmed", (text) => text.trim()],
    ["on one line", (text) => text.replaceAll("\n", " ")]
  ])("share nothing between system prompts, until a caller sends back the reply %s", (_, stored) => {
    const [model, summarizer] = [TestModel.make({ reply: () => "See\npage 3.\n" }), TestSummarizer.make()]
    const under = (system, { content }) => TestHistory.prompt(TestHistory.system(system), content)
    return play(
      function* () {
        yield* send(under("You serve Ann.", after(10)))
        const { text } = yield* send(under("You serve Bob.", after(10)))
        expect(summarizer.requests).toHaveLength(2)

        const next = TestHistory.prompt(
          after(10).content,
          TestHistory.assistant(stored(text)),
          TestHistory.user("And now?")
        )
        yield* send(under("You serve Bob. It is Tuesday.", next))
        expect(summarizer.requests).toHaveLength(2)
        expect(model.requests.at(-1).prompt.content[0].content).toBe("You serve Bob. It is Tuesday.")
        expect(model.requests.at(-1).prompt.content.length).toBeLessThan(10)
      },
      Layer.provide(process(model), store),
      summarizer.layer
    )
  })

  it("share nothing between archives", () => {
    const summarizer = TestSummarizer.make()
    return play(
      function* () {
        for (const conversation of ["ann", "bob", "ann"]) {
          yield* Effect.provide(
            send(after(10)),
            Layer.provide(Archive.layer({ conversation }), KeyValueStore.layerMemory)
          )
        }
        expect(summarizer.requests).toHaveLength(2)
      },
      Layer.provide(process(TestModel.make()), store),
      summarizer.layer
    )
  })
})

it("buys one summary for each of 1,100 live conversations", () => {
  const summarizer = TestSummarizer.make()
  return play(
    function* () {
      for (const history of [after, later]) for (let n = 0; n < 1100; n++) yield* send(history(7, `${n} `))
      expect(summarizer.requests).toHaveLength(1100)
    },
    process(TestModel.make({ record: false })),
    summarizer.layer
  )
})

it.each([7, 15, 40])("finds its summary of %i turns in the store after a restart, and no other's", (turns) => {
  const [model, summarizer] = [TestModel.make(), TestSummarizer.make()]
  return play(
    function* () {
      for (const prompt of [after(turns), later(turns)]) yield* Effect.provide(send(prompt), process(model))
      const [first, second] = model.requests.map(({ prompt }) => textsIn(prompt))
      expect([summarizer.requests.length, second]).toEqual([1, [...first, "a", "a", "b", "b"]])

      const changed = later(turns).content.with(2 * turns - 3, TestHistory.assistant("Something else"))
      yield* Effect.provide(send(changed), process(model))
      expect(summarizer.requests).toHaveLength(2)
    },
    KeyValueStore.layerMemory,
    summarizer.layer
  )
})

it("goes on while its store is down", () => {
  const down = () => Effect.fail(new Error("Down"))
  const model = TestModel.make()
  return play(
    function* () {
      for (const prompt of [after(10), later(10)]) yield* send(prompt)
      expect(model.requests.map(({ isSummary }) => isSummary)).toEqual([true, false, false])
    },
    Layer.provide(process(model), Layer.succeed(KeyValueStore.KeyValueStore, { get: down, set: down }))
  )
})
