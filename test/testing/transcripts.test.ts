import * as Prompt from "@effect/ai/Prompt"
import { Transcript, TranscriptError } from "effect-compaction/testing"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as fc from "fast-check"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { failure, jsonLines, outline, parse, parts, partsOf, read } from "../support/transcripts.js"

const call = (id: string, name: string, input = "{}") => ({
  id,
  type: "function",
  function: { name, arguments: input }
})

const chat = [
  { role: "developer", content: "Be brief." },
  {
    role: "user",
    content: [
      { type: "text", text: "Which café is this?" },
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA", detail: "low" } }
    ]
  },
  {
    role: "assistant",
    content: null,
    reasoning_content: "Look it up.",
    tool_calls: [call("a", "search", '{"query":"café"}'), call("b", "map", '{"zoom":')],
    usage: { prompt_tokens: 120, completion_tokens: 9, prompt_tokens_details: { cached_tokens: 100 } }
  },
  { role: "tool", tool_call_id: "b", content: "" },
  { role: "tool", tool_call_id: "a", content: [{ type: "text", text: "Café Central" }] },
  { role: "assistant", content: "Café Central.", reasoning_content: "", tool_calls: null, refusal: null }
]

const anthropic = [
  { role: "user", content: [{ type: "text", text: "Chart it.", cache_control: { type: "ephemeral" } }] },
  {
    role: "assistant",
    content: [
      { type: "thinking", thinking: "Search first.", signature: "sig" },
      { type: "redacted_thinking", data: "hidden" },
      { type: "server_tool_use", id: "s", name: "web_search", input: { query: "rain" } },
      { type: "web_search_tool_result", tool_use_id: "s", content: { type: "web_search_tool_result_error" } },
      { type: "tool_use", id: "t", name: "chart", input: {} }
    ],
    usage: { input_tokens: 5, cache_read_input_tokens: 100, cache_creation_input_tokens: 20, output_tokens: 7 }
  },
  {
    role: "user",
    content: [
      {
        type: "tool_result",
        tool_use_id: "t",
        is_error: true,
        content: [{ type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }]
      },
      { type: "text", text: "Try again." }
    ]
  }
]

const summary = (text: string) => ({ type: "summary_text", text })

const responses = [
  { role: "user", content: [{ type: "input_image", image_url: "https://example.com/a.png" }] },
  { type: "reasoning", id: "rs_1", encrypted_content: "secret", summary: [summary("One"), summary("Two")] },
  { type: "web_search_call", id: "ws_1", status: "completed", action: { query: "rain" } },
  { type: "message", role: "assistant", id: "msg_1", content: [{ type: "output_text", text: "Checking." }] },
  { type: "function_call", id: "fc_1", call_id: "a", name: "weather", arguments: '{"city":"Oslo"}' },
  { type: "custom_tool_call", call_id: "b", name: "shell", input: "42" },
  { type: "function_call_output", call_id: "a", output: "Rain" },
  { type: "custom_tool_call_output", call_id: "b", output: "Done" }
]

const effect = [
  { role: "system", content: "Be brief.", options: {} },
  { role: "user", content: "List it.", options: { app: { pinned: true } } },
  {
    role: "assistant",
    content: [{ type: "tool-call", id: "a", name: "ls", params: {}, options: { openai: { itemId: "fc_1" } } }],
    options: {
      "effect/ai": { modelId: "m", usage: { inputTokens: { total: 50, cacheRead: 40 }, outputTokens: { total: 3 } } }
    }
  },
  { role: "tool", content: [{ type: "tool-result", id: "a", name: "ls", isFailure: false, result: ["x"] }] }
]

describe.each([
  ["openai-chat", "messages", chat],
  ["anthropic-messages", "messages", anthropic],
  ["openai-responses", "input", responses],
  ["effect-chat", "content", effect]
] as const)("%s", (format, key, items) => {
  it("reads the same in every container", () => {
    const expected = read(items)
    expect(expected.format).toBe(format)
    for (const text of [
      JSON.stringify({ [key]: items }),
      `\uFEFF${JSON.stringify(items, null, 2).replaceAll("\n", "\r\n")}`,
      jsonLines(items),
      `\n${jsonLines(items).replaceAll("\n", "\r\n\r\n")}\r\n`,
      jsonLines([{ type: "start" }, ...items.map((message) => ({ time: 1, message }))])
    ]) {
      expect(parse(text)).toEqual(expected)
    }
  })

  it("gives a prompt that Effect can encode, and leaves its input alone", () => {
    const before = structuredClone(items)
    expect(() => Schema.encodeSync(Prompt.Prompt)(read(items).prompt)).not.toThrow()
    expect(items).toEqual(before)
  })

  it("calls every unfinished prefix cut short", () => {
    const text = JSON.stringify({ [key]: items, note: 'a"\u0001', top_p: -1.5e-7 }, null, 1)
    for (let end = 1; end < text.length; end++) expect(failure(text.slice(0, end)).reason).toBe("CutShort")
  })

  it("reads or refuses a sample with any one value replaced", async () => {
    await fc.assert(
      fc.property(fc.nat(60), fc.jsonValue({ maxDepth: 2 }), (position, replacement) => {
        let seen = 0
        const text = JSON.stringify(items, (_, value) => (seen++ === position ? replacement : value))
        Effect.runSync(Transcript.parse(text).pipe(Effect.catchTag("TranscriptError", () => Effect.void)))
      }),
      { numRuns: 500, seed: 1 }
    )
  })
})

describe("OpenAI Chat", () => {
  it("reads images, reasoning, calls and usage, and adds no blank parts", () => {
    const transcript = read({ model: "gpt-4o", messages: chat })
    expect(outline(transcript)).toEqual([
      "system",
      "user text file",
      "assistant reasoning tool-call tool-call",
      "tool tool-result tool-result",
      "assistant text"
    ])
    expect(parts(transcript, 1)[1]).toMatchObject({
      mediaType: "image/png",
      data: "AAAA",
      options: { openai: { imageDetail: "low" } }
    })
    expect(parts(transcript, 2)).toMatchObject([{}, { params: { query: "café" } }, { params: '{"zoom":' }])
    expect(parts(transcript, 3)).toMatchObject([
      { name: "map", result: "" },
      { name: "search", result: "Café Central" }
    ])
    expect(transcript.model).toBe("gpt-4o")
    expect([...transcript.usage]).toEqual([[2, { inputTokens: 120, outputTokens: 9 }]])
  })

  it("names results by position when ids repeat", () => {
    const result = { role: "tool", tool_call_id: "0", content: "ok" }
    const transcript = read([
      { role: "assistant", tool_calls: [call("0", "unanswered")] },
      { role: "assistant", tool_calls: [call("0", "first"), call("0", "second")] },
      result,
      result,
      { ...result, tool_call_id: "lost" }
    ])
    expect(parts(transcript, 2)).toMatchObject([{ name: "first" }, { name: "second" }, { name: "unknown" }])
  })

  it("pairs the older function calls, and reads a whole response", () => {
    const message = { role: "assistant", content: null, function_call: { name: "now", arguments: "{}" } }
    const transcript = read([
      { role: "user", content: "Time?" },
      { model: "gpt-4", choices: [{ message }], usage: { prompt_tokens: 8, completion_tokens: 2 } },
      { role: "function", name: "now", content: "Noon" }
    ])
    expect(parts(transcript, 1)).toMatchObject([{ id: "now", name: "now" }])
    expect(parts(transcript, 2)).toMatchObject([{ id: "now", result: "Noon" }])
    expect(transcript).toMatchObject({ model: "gpt-4", usage: new Map([[1, { inputTokens: 8, outputTokens: 2 }]]) })
  })
})

describe("Anthropic Messages", () => {
  it("reads signatures, server tools, images in results and cached usage", () => {
    const transcript = read({ system: [{ type: "text", text: "Be brief." }], messages: anthropic })
    expect(outline(transcript)).toEqual([
      "system",
      "user text",
      "assistant reasoning reasoning tool-call tool-result tool-call",
      "tool tool-result",
      "user text"
    ])
    expect(parts(transcript, 1)[0]?.options).toEqual({ anthropic: { cacheControl: { type: "ephemeral" } } })
    expect(parts(transcript, 2)).toMatchObject([
      { text: "Search first.", options: { anthropic: { type: "thinking", signature: "sig" } } },
      { options: { anthropic: { type: "redacted_thinking", redactedData: "hidden" } } },
      { name: "web_search", providerExecuted: true },
      { name: "web_search", providerExecuted: true, isFailure: true },
      { name: "chart", providerExecuted: false }
    ])
    expect(parts(transcript, 3)).toMatchObject([
      { name: "chart", isFailure: true, modelOutput: [{ type: "file", mediaType: "image/png", data: "AAAA" }] }
    ])
    expect([...transcript.usage]).toEqual([[2, { inputTokens: 125, outputTokens: 7 }]])
  })

  it("joins a response that a log wrote block by block, and leaves out side chains", () => {
    const block = (id: string, output_tokens: number) => ({
      type: "assistant",
      message: {
        id: "msg_1",
        role: "assistant",
        model: "claude-x",
        content: [{ type: "tool_use", id, name: id, input: {} }],
        usage: { input_tokens: 10, output_tokens }
      }
    })
    const result = (id: string) => ({
      type: "user",
      message: { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: "ok" }] }
    })
    const transcript = parse(
      jsonLines([
        { type: "summary", summary: "A title" },
        { type: "user", message: { role: "user", content: "Go" } },
        block("a", 1),
        { type: "user", isSidechain: true, message: { role: "user", content: "A task" } },
        result("a"),
        { type: "system", content: "A hook ran" },
        block("b", 30),
        result("b")
      ])
    )
    expect(outline(transcript)).toEqual(["user text", "assistant tool-call tool-call", "tool tool-result tool-result"])
    expect(transcript.model).toBe("claude-x")
    expect([...transcript.usage]).toEqual([[1, { inputTokens: 10, outputTokens: 30 }]])
  })
})

describe("OpenAI Responses", () => {
  it("makes one assistant message of a response's items", () => {
    const transcript = read({ instructions: "Be brief.", input: responses })
    expect(outline(transcript)).toEqual([
      "system",
      "user file",
      "assistant reasoning reasoning tool-call tool-result text tool-call tool-call",
      "tool tool-result tool-result"
    ])
    expect(parts(transcript, 1)).toMatchObject([{ data: new URL("https://example.com/a.png") }])
    expect(parts(transcript, 2)).toMatchObject([
      { text: "One", options: { openai: { itemId: "rs_1", encryptedContent: "secret" } } },
      { text: "Two", options: { openai: { itemId: "rs_1" } } },
      { name: "web_search", params: { action: { query: "rain" } }, providerExecuted: true },
      { id: "ws_1", providerExecuted: true },
      { text: "Checking.", options: { openai: { itemId: "msg_1" } } },
      { id: "a", params: { city: "Oslo" }, options: { openai: { itemId: "fc_1" } } },
      { id: "b", params: "42" }
    ])
  })

  it("pairs a server's tool search, which has no call id", () => {
    const search = { call_id: null, execution: "server" }
    const transcript = read([
      { ...search, type: "tool_search_call", id: "tsc_1", arguments: { queries: ["x"] } },
      { ...search, type: "tool_search_output", id: "tso_1", tools: [{ name: "x" }] }
    ])
    expect(parts(transcript, 0)).toMatchObject([
      { id: "tsc_1", name: "tool_search", providerExecuted: true },
      { id: "tsc_1", name: "tool_search", providerExecuted: true, result: [{ name: "x" }] }
    ])
  })

  it("takes usage from a response, whose input already includes the cache", () => {
    const usage = { input_tokens: 90, input_tokens_details: { cached_tokens: 80 }, output_tokens: 4 }
    const transcript = read({ model: "gpt-5", input: "Hi", output: [responses[3]], usage })
    expect(outline(transcript)).toEqual(["user text", "assistant text"])
    expect([...transcript.usage]).toEqual([[1, { inputTokens: 90, outputTokens: 4 }]])
  })
})

describe("Effect Chat", () => {
  it("keeps options, and reads Effect 4's usage", () => {
    const transcript = read({ content: effect })
    expect(transcript.prompt.content[1]?.options).toEqual({ app: { pinned: true } })
    expect(parts(transcript, 2)[0]?.options).toEqual({ openai: { itemId: "fc_1" } })
    expect(transcript.model).toBe("m")
    expect([...transcript.usage]).toEqual([[2, { inputTokens: 50, outputTokens: 3 }]])
  })

  it("reads usage from this library's marks", () => {
    const anchor = { input: 70, output: 5, chars: 2, overhead: 0, system: { hash: "", tokens: 0 }, fit: [] }
    const options = { "effect-compaction": { v: 1, model: "m", anchor } }
    const transcript = read([{ role: "assistant", content: "Hi", options }])
    expect(transcript.model).toBe("m")
    expect([...transcript.usage]).toEqual([[0, { inputTokens: 70, outputTokens: 5 }]])
  })

  it.each([
    [{ _tag: "Uint8Array", base64: "AQI=" }, new Uint8Array([1, 2])],
    [{ 0: 1, 1: 2 }, new Uint8Array([1, 2])],
    [{ _tag: "URL", href: "https://example.com/a.png" }, new URL("https://example.com/a.png")]
  ])("reads file data exported as %j", (data, expected) => {
    const transcript = read([{ role: "user", content: [{ type: "file", mediaType: "image/png", data }] }])
    expect(parts(transcript, 0)).toMatchObject([{ data: expected }])
  })
})

describe("what has no place in a prompt", () => {
  const block = { type: "hologram", depth: 3 }

  it.each([
    [{ messages: [{ role: "user", content: [block] }] }],
    [{ system: "", messages: [{ role: "assistant", content: [block] }] }],
    [{ input: [{ role: "user", content: "Hi" }, block] }],
    [{ content: [{ role: "user", content: [block] }] }]
  ])("keeps the unknown block in %j", (body) => {
    const [part] = partsOf(read(body).prompt.content.at(-1))
    expect(part).toMatchObject(block)
    expect(Prompt.isPart(part)).toBe(true)
  })

  it("keeps unknown fields under options.unread", () => {
    const transcript = read([{ role: "user", name: "ada", content: [{ type: "text", text: "Hi", citations: [1] }] }])
    expect(transcript.prompt.content).toMatchObject([
      { options: { unread: { name: "ada" } }, content: [{ options: { unread: { citations: [1] } } }] }
    ])
  })

  it("reads a run that changed provider", () => {
    expect(outline(read([...chat, ...anthropic]))).toEqual([...outline(read(chat)), ...outline(read(anthropic))])
  })
})

describe("timestamps", () => {
  const timestamp = "2026-01-29T10:00:00Z"
  const millis = Date.parse(timestamp)

  it.each([
    [{ ...chat[2], timestamp }],
    [{ choices: [{ message: chat[2] }], created: millis / 1000 }],
    [{ output: [responses[4]], created_at: millis / 1000 }],
    [{ ...responses[4], timestamp }],
    [{ message: anthropic[1], timestamp }],
    [{ message: effect[2], timestamp }],
    [{ role: "assistant", content: "Hi", options: { "effect/ai": { timestamp } } }],
    [{ role: "assistant", content: "Hi", options: { "effect-compaction": { v: 1, at: millis } } }]
  ])("come through from sample %#", (reply) => {
    expect([...read([{ role: "user", content: "Hi", timestamp: 1 }, reply]).timestamps]).toEqual([[1, millis]])
  })
})

describe("errors", () => {
  const hi = '{"role":"user","content":"Hi"}'

  it.each([
    [" \r\n", "Empty", "no text"],
    ['{"messages":[]}', "Empty", "no messages"],
    ["Dear diary", "NotJson", "line 1"],
    [`\n[\n${hi},\n]`, "NotJson", "line 4, column 1"],
    [`${hi}\n {"cost":NaN}`, "NotJson", "line 2, column 10"],
    [`${hi}\n{"role":\n${hi}`, "NotJson", "line 2"],
    ["[\0{\0", "NotJson", "UTF-8"],
    [`[${hi},\n\n{"role":"us\n`, "CutShort", "line 3"],
    ["[".repeat(100_000), "CutShort", "line 1"],
    ['{"name":"app","version":"1.0.0"}', "NotTranscript", '"role"'],
    ['[{"type":"Feature"}]', "NotTranscript", '"role"'],
    ["null", "NotTranscript", '"role"'],
    [`{"messages":[${hi}]}\n{"messages":[${hi}]}`, "NotTranscript", "line 1 is a whole conversation"],
    [`[${hi},7]`, "MalformedMessage", "message 2: it is not an object"],
    [`${hi}\n\n{"role":"tool","content":"x"}`, "MalformedMessage", 'line 3: a tool message has no "tool_call_id"'],
    ['[{"role":"user","parts":[{"text":"Hi"}]}]', "MalformedMessage", 'no "content"'],
    ['[{"role":"user","content":[{"type":"text","text":1}]}]', "MalformedMessage", '"text" of a text block'],
    ['[{"role":"human","content":"Hi"}]', "MalformedMessage", 'role "human"'],
    ['[{"role":"\\u001b[2J\\n","content":"Hi"}]', "MalformedMessage", "role is not known"]
  ])("refuses sample %#", (text, reason, cause) => {
    const error = failure(text)
    expect(error).toBeInstanceOf(TranscriptError)
    expect(error.reason).toBe(reason)
    expect(error.message).toContain(cause)
    expect(error.message).toMatch(/^[ -~]+$/)
  })

  it("refuses text past the limit", () => {
    expect(failure(" ".repeat(Transcript.maxBytes + 1))).toMatchObject({ reason: "TooLarge" })
  })
})

const data = process.env.COMPACTION_DATA

if (data !== undefined) {
  const files = ["wire/requests", "transcripts"].flatMap((folder) =>
    readdirSync(join(data, folder))
      .filter((name) => name.endsWith(".json"))
      .map((name) => join(folder, name))
  )

  it.each(files)("reads %s with its calls and results paired", (file) => {
    const { content } = parse(readFileSync(join(data, file), "utf8")).prompt
    const keys = (message: Prompt.Message | undefined, type: "tool-call" | "tool-result", onServer: boolean) =>
      partsOf(message)
        .flatMap((part) => (part.type === type && part.providerExecuted === onServer ? [[part.id, part.name]] : []))
        .sort()
    expect(content.length).toBeGreaterThan(1)
    for (let index = 0; index <= content.length; index++) {
      expect(keys(content[index], "tool-result", false)).toEqual(keys(content[index - 1], "tool-call", false))
      expect(keys(content[index], "tool-result", true)).toEqual(keys(content[index], "tool-call", true))
    }
  })
}
