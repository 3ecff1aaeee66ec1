import * as Prompt from "@effect/ai/Prompt"
import { convertToModelMessages, type UIMessage } from "ai"
import { Eval, Transcript } from "effect-compaction/testing"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { claudeCode, codex, modelMessages, NOON, olderCodex, pi, pydanticAi, uiMessages } from "../support/sessions.js"
import { failure, jsonLines, parse, parts, read, script } from "../support/transcripts.js"

describe.each([
  ["pi", pi],
  ["openai-responses", codex],
  ["openai-responses", olderCodex],
  ["anthropic-messages", claudeCode],
  ["pydantic-ai", pydanticAi],
  ["ai-sdk", modelMessages],
  ["ai-sdk-ui", uiMessages]
] as const)("every agent's file (%#, %s)", (format, items) => {
  it("reads the same however it was saved, and leaves its input alone", () => {
    const before = structuredClone(items)
    const expected = read(items)
    expect(expected).toMatchObject({ format, warnings: [] })
    expect(items).toEqual(before)
    expect(parse(`\uFEFF${jsonLines(items).replaceAll("\n", "\r\n")}\r\n`)).toEqual(expected)
    expect(parse(JSON.stringify(items, null, 2))).toEqual(expected)
  })

  it("reads up to a half-written last line, with a warning", () => {
    const last = JSON.stringify(items.at(-1))
    const warnings = [`line ${items.length}, the last, is half written and was left out`]
    const expected = { ...read(items.slice(0, -1)), warnings }
    for (let end = 1; end < last.length; end += 7) {
      expect(parse(`${jsonLines(items.slice(0, -1))}\n${last.slice(0, end)}`)).toEqual(expected)
    }
  })

  it("can be encoded and replayed", async () => {
    const transcript = read(items)
    expect(() => Schema.encodeSync(Prompt.Prompt)(transcript.prompt)).not.toThrow()
    const replay = await Effect.runPromise(Eval.replay(transcript, Eval.trim({ budget: 20 }), { budget: 20 }))
    expect(replay).toMatchObject({ invalid: 0, failures: 0, timedRuns: items === olderCodex ? 0 : 1 })
  })

  it("is read or refused with any one value replaced", async () => {
    await fc.assert(
      fc.property(fc.nat(250), fc.jsonValue({ maxDepth: 2 }), (position, replacement) => {
        let seen = 0
        const text = JSON.stringify(items, (_, value) => (seen++ === position ? replacement : value))
        Effect.runSync(Transcript.parse(text).pipe(Effect.catchTag("TranscriptError", () => Effect.void)))
      }),
      { numRuns: 400, seed: 1 }
    )
  })
})

describe.each([
  ["pi", pi],
  ["Codex", codex],
  ["an older Codex", olderCodex],
  ["Claude Code", claudeCode]
] as const)("a session file of %s", (_, items) => {
  const rows = items.map((item) => JSON.stringify(item))

  it.each([
    ["cut short", (row: string) => row.slice(0, 15)],
    ["run into the next", (row: string) => row.slice(0, 15) + row],
    ["zeroed", (row: string) => "\0".repeat(row.length)]
  ])("reads past a line that was %s, with a warning", (_, damage) => {
    for (let at = 2; at < rows.length - 1; at++) {
      const warnings = [`line ${at + 1} is not JSON and was left out`]
      expect(parse(rows.with(at, damage(rows[at]!)).join("\n"))).toEqual({ ...read(items.toSpliced(at, 1)), warnings })
    }
  })

  it("is refused if it goes on as something other than JSON", () => {
    expect(failure(rows.join("\n") + "\nDear diary".repeat(100)).reason).toBe("NotJson")
  })
})

describe("pi", () => {
  it("reads the system prompt from its sections, in a session or a list", () => {
    const messages = [
      { role: "system", content: "", sections: { preamble: "You write code.", cwd: "/app" } },
      { role: "user", content: "Hi" },
      { role: "system", content: "Be brief.", sections: { cwd: "/lib", preamble: null } },
      { role: "system", content: "", toolsRemoved: [{ name: "write" }] }
    ]
    const expected = ["system: You write code.\n\n/app", "user: Hi", "system: Be brief.", "system: /lib"]
    expect(script(read([pi[0], ...messages.map((message) => ({ type: "message", message }))]))).toEqual(expected)
    expect(script(read(messages))).toEqual(expected)
  })

  it("reads the last branch from its start, without compactions or unfinished responses", () => {
    const transcript = read(pi)
    expect(script(transcript)).toEqual([
      "user: Fix the build., <file>",
      "assistant: <reasoning>, read()",
      "tool: read failed",
      "assistant: It is missing.",
      "user: Deleting did not help.",
      "user: $ ls\na.ts\nExit status 2",
      "user: Lint is on.",
      "user: Write it.",
      "assistant: Written."
    ])
    expect(parts(transcript, 1)[1]).toMatchObject({ params: { path: "a.ts" } })
    expect(transcript.model).toBe("model-p")
    expect(transcript.usage.get(1)).toEqual({ inputTokens: 123, outputTokens: 7 })
    expect(transcript.timestamps.get(1)).toBe(NOON)
  })

  it("reads a version 1 session, which has no tree, and a bare list of messages", () => {
    const lines: ReadonlyArray<Record<string, unknown>> = pi.slice(1, 5)
    const expected = script(read(pi)).slice(0, 4)
    expect(script(read([pi[0], ...lines.map(({ message, type }) => ({ type, message }))]))).toEqual(expected)
    expect(script(read(lines.map(({ message }) => message)))).toEqual(expected)
  })
})

describe("Codex", () => {
  it("skips bookkeeping, its own summary and turns that were rolled back", () => {
    const transcript = read(codex)
    expect(script(transcript)).toEqual([
      "system: You write code.",
      "user: What is this?, <file>",
      "assistant: <reasoning>, shell()",
      "tool: shell",
      "assistant: A logo.",
      "user: Keep it.",
      "assistant: Kept."
    ])
    expect(transcript.model).toBe("model-c")
    expect(transcript.timestamps.get(2)).toBe(NOON)
  })

  const item = (payload: object) => ({ type: "response_item", payload })
  const input = (...texts: Array<string>) => texts.map((text) => ({ type: "input_text", text }))
  const reply = item({ type: "message", role: "assistant", content: [{ type: "output_text", text: "Noted." }] })
  const fromAgent = item({ type: "agent_message", author: "/root/tests", content: input("They pass.") })

  it("reads another agent's message as input, between two replies", () => {
    const added = ["user: They pass.", "assistant: Noted."]
    expect(script(read([...codex, fromAgent, reply]))).toEqual([...script(read(codex)), ...added])
  })

  it("rolls back the turns that Codex counts: another agent's message is one, and its own context is none", () => {
    const context = item({ type: "message", role: "user", content: input("<plugins/>", "<environment_context>") })
    const rollBack = { type: "event_msg", payload: { type: "thread_rolled_back", num_turns: 1 } }
    expect(read([...codex, fromAgent, reply, context, reply, rollBack])).toEqual(read(codex))
  })

  it.each(["context_compaction", "compaction_trigger", "configuration_update", "additional_tools"])(
    "skips a %s item",
    (type) => expect(read([...codex, item({ type })])).toEqual(read(codex))
  )

  it("reads a rollout with the older header, with or without state markers", () => {
    const expected = ["user: List it.", "assistant: shell()", "tool: shell", "assistant: One file."]
    expect(script(read(olderCodex))).toEqual(expected)
    expect(script(read(olderCodex.filter((line) => !("record_type" in line))))).toEqual(expected)
  })
})

describe("Claude Code", () => {
  const had = [
    "user: Rename it.",
    "assistant: Read(), Grep()",
    "tool: Read, Grep",
    "user: Keep the tests.",
    "assistant: Renamed.",
    "user: Now commit.",
    "assistant: Committed."
  ]

  it("reads across its compaction and a parent that was never written, without the rewound branch", () => {
    const transcript = read(claudeCode)
    expect(script(transcript)).toEqual(had)
    expect(transcript.timestamps.get(1)).toBe(NOON)
  })

  it("reads once the lines that a resumed session wrote again", () => {
    expect(script(read([...claudeCode, ...claudeCode.slice(0, 6)]))).toEqual(had)
  })

  it.each([1, 2, 3, 4, 6, 7, 8])("reads once a stretch from line %i that was written again under new ids", (from) => {
    const lines: ReadonlyArray<Record<string, unknown>> = claudeCode.slice(0, 9)
    const ids = new Set(lines.slice(from).map(({ uuid }) => uuid))
    const renamed = (id: unknown) => (ids.has(id) ? `${id}-again` : id)
    const again = lines
      .slice(from)
      .map((line) => ({ ...line, uuid: renamed(line.uuid), parentUuid: renamed(line.parentUuid) }))
    expect(script(read([...lines, ...again]))).toEqual(had.slice(0, 5))
  })

  it("reads the results beside a branch that runs through the progress of hooks", () => {
    const lines = claudeCode.flatMap((line: Record<string, unknown>) => {
      if (line.uuid !== "a2" && line.uuid !== "q") return [line]
      const progress = { type: "progress", uuid: `before-${line.uuid}`, parentUuid: line.uuid === "q" ? "a2" : "a1" }
      return [progress, { ...line, parentUuid: progress.uuid }]
    })
    expect(script(read(lines))).toEqual(had)
  })

  it("leaves a sub-agent's messages out of streamed output", () => {
    const line = (role: string, content: string, parent_tool_use_id: string | null) => ({
      type: role,
      message: { role, content },
      parent_tool_use_id
    })
    const lines = [
      line("user", "Go", null),
      line("user", "Search", "t"),
      line("assistant", "Found", "t"),
      line("assistant", "Done", null)
    ]
    expect(script(read([{ type: "system", subtype: "init" }, ...lines]))).toEqual(["user: Go", "assistant: Done"])
  })

  it("keeps what a compaction preserved after its logical parent", () => {
    const preserving = { logicalParentUuid: "u1", compactMetadata: { preservedSegment: { tailUuid: "a3" } } }
    expect(script(read(claudeCode.map((line) => ("subtype" in line ? { ...line, ...preserving } : line))))).toEqual(had)
  })

  it("keeps what came before a summary that has no boundary", () => {
    const summary = { ...claudeCode[1], uuid: "z", isCompactSummary: true }
    const next = { ...claudeCode[1], uuid: "y", parentUuid: "z" }
    expect(script(read([...claudeCode, summary, next]))).toEqual([...had, had[0]])
  })

  it("reads a sub-agent's own file", () => {
    const lines = claudeCode.filter((line) => "isSidechain" in line)
    expect(script(read(lines))).toEqual(["user: A sub-agent's task."])
  })
})

describe("Pydantic AI", () => {
  it("reads instructions once, files, retries, built-in tools and both namings of usage", () => {
    const transcript = read(pydanticAi)
    expect(script(transcript)).toEqual([
      "system: Be brief.",
      "system: You plan trips.",
      "user: Where is this?, <file>, <file>",
      "assistant: <reasoning>, web_search(), web_search, map(), rain()",
      "tool: map, rain failed",
      "assistant: Oslo",
      "user: Answer in a sentence.",
      "assistant: It is Oslo."
    ])
    expect(parts(transcript, 2)).toMatchObject([{}, { data: "+/8=" }, { data: new URL("https://example.com/a.png") }])
    expect(parts(transcript, 3).slice(3)).toMatchObject([{ params: { zoom: 3 } }, { params: {} }])
    expect(parts(transcript, 4)[0]).toMatchObject({ modelOutput: [{ text: "Found" }, { mediaType: "image/png" }] })
    expect(transcript.model).toBe("model-y")
    expect([...transcript.usage]).toEqual([
      [3, { inputTokens: 90, outputTokens: 5 }],
      [5, { inputTokens: 120, outputTokens: 2 }]
    ])
    expect(transcript.timestamps.get(3)).toBe(NOON)
  })
})

describe("the AI SDK", () => {
  it("reads model messages, with bytes as JSON leaves them", () => {
    const transcript = read(modelMessages)
    expect(script(transcript)).toEqual([
      "system: Be brief.",
      "user: Chart this., <file>, <file>",
      "assistant: <reasoning>, chart(), mail()",
      "tool: chart, mail failed",
      "assistant: Charted."
    ])
    expect(parts(transcript, 1)).toMatchObject([{}, { data: Uint8Array.of(1, 2) }, { data: Uint8Array.of(3) }])
    expect(parts(transcript, 2)).toMatchObject([
      { options: { anthropic: { signature: "sig" } } },
      { params: { x: 1 } },
      {}
    ])
    expect(parts(transcript, 3)[0]).toMatchObject({ modelOutput: [{ type: "file", data: "AAAA" }] })
    expect([...transcript.timestamps]).toEqual([[2, NOON]])
  })

  it("splits a UI message into the steps that the SDK would send", async () => {
    const transcript = read(uiMessages)
    expect(script(transcript)).toEqual([
      "system: Be brief.",
      "user: Rain?, <file>",
      "assistant: <reasoning>, search(), search, rain()",
      "tool: rain",
      "assistant: wind()",
      "tool: wind failed",
      "assistant: Yes.",
      "user: Thanks."
    ])
    const sent = parse(JSON.stringify(await convertToModelMessages(uiMessages as Array<UIMessage>)))
    expect(transcript.prompt.content.slice(2)).toEqual(sent.prompt.content.slice(2))
    expect([...transcript.timestamps]).toEqual([2, 4, 6].map((index) => [index, NOON]))
  })

  it("reads the calls of version 4, in either form", () => {
    const [ids, args, result] = [{ toolCallId: "c", toolName: "rain" }, { city: "Oslo" }, { mm: 3 }]
    const toolInvocation = { ...ids, state: "result", args, result }
    for (const messages of [
      [{ role: "assistant", content: "", parts: [{ type: "tool-invocation", toolInvocation }] }],
      [
        { role: "assistant", content: [{ type: "tool-call", ...ids, args }] },
        { role: "tool", content: [{ type: "tool-result", ...ids, result }] }
      ]
    ]) {
      expect(read(messages).prompt.content).toMatchObject([{ content: [{ params: args }] }, { content: [{ result }] }])
    }
  })
})
