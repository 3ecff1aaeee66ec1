/** Faults, images and reloads. The long runs of each strategy are in test/clients. */
import { Cause, Effect, Tracer } from "effect"
import { ContextWindowResolver, Events, Strategy } from "effect-compaction"
import { describe, expect, it } from "vitest"
import { logsTo, major } from "#test-compat"
import { allFaults, API_KEY } from "../../servers/index.js"
import { agentScript, isSummary, onServer, outcomes, printed, runAgent, tiers } from "../../support/agent.js"
import { dice, fileText, historyOf, partsIn, reader, textsIn } from "../../support/chats.js"
import { providers } from "../../support/providers.v3.js"

const WINDOW = 6000
const TURNS = 70
const files = () => reader((n) => Effect.succeed(fileText(n, 100 + ((n * 7919) % 900))))

/** On Effect 4 the error of the HTTP client's own span holds its request, in a field that no exporter reads. */
const exported = (cause) => (major === 4 && cause ? [Cause.pretty(cause), JSON.stringify(cause)] : cause)

/** Keeps every span and log line. */
const recorder = () => {
  const [spans, logs] = [[], []]
  const tracer = Effect.runSync(Effect.tracer)
  const span = (...args) => spans[spans.push(tracer.span(...args)) - 1]
  return {
    spans,
    logs,
    record: (self) =>
      self.pipe(
        Effect.withTracer(Tracer.make({ span, context: tracer.context })),
        Effect.provide(logsTo((line) => logs.push(line)))
      )
  }
}

describe.each(providers)("an agent on $name", (provider) => {
  it("keeps its images and reasoning over a reload, and overflows once when told of too large a window", () =>
    onServer(
      provider,
      { window: WINDOW, reply: agentScript(1), keepBodies: 1 },
      function* (server) {
        const [, events] = yield* Events.collect(runAgent(Strategy.auto(), TURNS))
        const share = (has) => server.requests.filter(has).length / TURNS
        expect(outcomes(server, "overflow")).toHaveLength(1)
        expect(events.filter(({ _tag }) => _tag === "Repair")).toEqual([])
        expect(events.filter(({ outcome }) => outcome === "applied").length).toBeGreaterThan(2)
        expect(share(({ reasoning }) => reasoning > 0)).toBeGreaterThan(0.2)
        expect(share(({ images }) => images > 0)).toBeGreaterThan(0.2)
      },
      files().layer,
      ContextWindowResolver.layerFixed(65_000)
    ))

  it("loses and doubles nothing, and never shows the key, when a third of all requests fail", () => {
    const [roll, tools, seen] = [dice(2), files(), recorder()]
    const faults = { turn: 0, summary: 0 }
    const fault = (request) => {
      const kind = isSummary(request) ? "summary" : "turn"
      return (kind === "turn" ? roll(3) === 0 : faults.summary < 3 || roll(3) === 0)
        ? allFaults[(7 * faults[kind]++) % allFaults.length]
        : undefined
    }
    const errors = []
    const attempt = Effect.fnUntraced(function* (chat, turn, prompt) {
      const ranBefore = tools.runs.length
      for (let isDone = false; !isDone;) {
        const ran = tools.runs.length
        yield* Effect.match(turn, { onFailure: (error) => errors.push(error), onSuccess: () => (isDone = true) })
        const stored = partsIn(yield* historyOf(chat), "tool-call").map(({ params }) => params.n)
        expect(stored.filter((n) => n >= (tools.runs[ran] ?? Infinity))).toEqual(tools.runs.slice(ran))
      }
      const history = yield* historyOf(chat)
      const said = textsIn(history).filter((text) => /^(Task|Step|Report) \d+\.$/.test(text))
      expect(said).toEqual([...new Set(said)])
      if (prompt.length > 0) expect(said).toContain(prompt[0].content[0].text)
      expect(partsIn(history, "tool-result").filter(({ isFailure }) => isFailure)).toEqual([])
      expect(tools.runs.length > ranBefore || history.content.at(-1).role === "assistant").toBe(true)
    })
    return onServer(
      provider,
      { window: WINDOW, reply: agentScript(3), fault, keepBodies: 1 },
      function* (server) {
        const [chat, events] = yield* seen.record(Events.collect(runAgent(tiers, TURNS, attempt)))
        expect(faults.turn).toBeGreaterThan(allFaults.length)
        expect(faults.summary).toBeGreaterThan(2)
        expect(outcomes(server, "overflow")).toEqual([])
        expect(tools.runs).toEqual([...new Set(tools.runs)])
        expect((yield* chat.contextUsage).windowTokens).toBe(WINDOW)

        const { logs, spans } = seen
        const traced = spans.map(({ attributes, events, status }) => [
          [...attributes],
          events,
          exported(status.exit?.cause)
        ])
        expect(spans.map(({ name }) => name)).toEqual(expect.arrayContaining(["Chat.streamText", "compact_messages"]))
        const emitted = [...errors, ...events, ...logs, ...traced, yield* chat.exportJson]
        expect(emitted.filter((value) => printed(value).includes(API_KEY))).toEqual([])
      },
      tools.layer,
      ContextWindowResolver.layerFixed(WINDOW)
    )
  })
})
