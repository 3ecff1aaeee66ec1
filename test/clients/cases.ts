/** What the tests of both majors ask of several providers. */
import { Context, Effect } from "effect"
import { Budget, Strategy } from "effect-compaction"
import { describe, expect, it } from "vitest"
import { destinationOf, withSettings } from "../../src/internal/upstream/clientConfig.js"
import { onServer, outcomes, SYSTEM } from "../support/agent.js"
import { methods, quietAuto, senders, smallTalk, wrapped } from "../support/chats.js"
import { chatWith, files, filesFailingAt, script, toolkit, work } from "./agent.js"

export const marksIn = ({ body }) => JSON.stringify(body).match(/"(?:cache_control|cachePoint)":(?!null)/g)?.length ?? 0

export const summarizing = Strategy.summarize({ keep: Budget.messages(4) }).pipe(Strategy.whenOver(Budget.messages(24)))

const read = (path) => ({ name: "read", params: { path, chars: 100 } })

export const commonCases = (provider) =>
  describe.each(methods)("%s", (method) => {
    it.each([1, 2, 4])("goes on after a tool fails on its run number %i", (nth) =>
      onServer(
        provider,
        { reply: ({ index }) => ({ reasoning: `Thought ${index}.`, calls: [read("a"), read("b")] }) },
        function* (server) {
          const chat = yield* chatWith(Strategy.none)
          const step = (prompt) => Effect.exit(senders[method](chat, { prompt, toolkit }))
          const exits = [yield* step("Task."), yield* step([]), yield* step([])]
          expect(server.malformed()).toEqual([])
          expect(exits.filter(({ _tag }) => _tag === "Failure")).toHaveLength(1)
          expect(outcomes(server, "ok")).toHaveLength(3)
        },
        filesFailingAt(nth)
      )
    )

    it("recovers from an overflow of a window that it was not told", () =>
      onServer(provider, { window: 3000 }, function* (server) {
        const chat = yield* wrapped(quietAuto, smallTalk(25))
        yield* senders[method](chat, { prompt: "Hi" })
        expect([server.requests[0].outcome, server.requests.at(-1).outcome]).toEqual(["overflow", "ok"])
        expect((yield* chat.contextUsage).windowTokens).toBeLessThan(server.requests[0].tokens)
      }))
  })

/** `limit` is the client's config for an output limit of 50,000 tokens. */
export const configCases = (provider, name, limit) => {
  const { Config } = provider.Model

  it("reads and writes the client's config under its own key", async () => {
    const destination = Effect.map(Effect.context(), destinationOf).pipe(
      Effect.provideService(Config, limit),
      Effect.provide(provider.Model.model("first")),
      Effect.provide(provider.client({ url: "http://127.0.0.1" }))
    )
    expect(await Effect.runPromise(destination)).toMatchObject({ provider: name, override: limit })
    expect(Context.get(withSettings(Context.empty(), limit), Config)).toBe(limit)
  })

  const limitsSeen = (on, around, method) =>
    onServer(on, {}, function* () {
      const seen = []
      const watching = Strategy.make("watching", (prompt, { meter }) =>
        Effect.sync(() => (seen.push(meter.window.outputLimit), prompt))
      )
      const chat = yield* chatWith(watching)
      yield* around(senders[method](chat, { prompt: "Hi" }))
      yield* senders[method](chat, { prompt: "Again" })
      return seen
    })

  it.each(methods)("%s knows the output limit of the model's layer from the first response on", async (method) => {
    expect(await limitsSeen(provider.at(undefined, limit), (turn) => turn, method)).toEqual([undefined, 50_000])
  })

  it("knows an override's output limit for its own request alone", async () => {
    expect(await limitsSeen(provider, Effect.provideService(Config, limit), methods[0])).toEqual([50_000, undefined])
  })
}

export const cacheCases = (provider, modelsWithoutMarks) => {
  const run = (on, options) =>
    onServer(
      on,
      { reply: script() },
      function* (server) {
        yield* work(yield* chatWith(summarizing, options), 40)
        return server.requests.filter(({ body }) => JSON.stringify(body).includes(SYSTEM))
      },
      files
    )

  it("marks Claude's requests, which then read from the cache all that the one before sent", async () => {
    const requests = await run(provider)
    const grown = requests.flatMap((request, at) => {
      const before = requests[at - 1]
      return before?.tokens > 1024 && request.index === before.index + 1
        ? [[request.usage.cacheRead, before.tokens]]
        : []
    })
    expect(grown.length).toBeGreaterThan(10)
    expect(grown.filter(([read, sent]) => read !== sent)).toEqual([])
    // After a summary: the system prompt, the summary and the end.
    expect(marksIn(requests.at(-1))).toBe(3)
  })

  it("sets no mark with cache: false", async () => {
    expect((await run(provider, { cache: false })).filter(marksIn)).toEqual([])
  })

  it.each(modelsWithoutMarks)("sets no mark for %s", async (model) => {
    expect((await run(provider.at(model))).filter(marksIn)).toEqual([])
  })
}
