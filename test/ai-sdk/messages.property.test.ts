import * as Prompt from "@effect/ai/Prompt"
import { type ModelMessage, modelMessageSchema } from "ai"
import { fromPrompt, toPrompt } from "effect-compaction/ai-sdk"
import * as fc from "fast-check"
import { expect, test } from "vitest"

const text = fc.string({ unit: "binary", maxLength: 12 })
const json = fc.jsonValue({ maxDepth: 2 })
const providerOptions = fc.dictionary(fc.constantFrom("anthropic", "openai", "other"), fc.record({ field: json }))
const bytes = fc.uint8Array({ maxLength: 6 })
const url = fc.nat(9).map((n) => new URL(`https://example.com/${n}.png`))
const ids = fc.record({ openai: text })
const mediaType = fc.constantFrom("image/png", "image/*", "image", "*/*", "application/pdf")

type Fields = Record<string, fc.Arbitrary<unknown>>
const shape = (required: Fields, optional: Fields = {}) =>
  fc.record({ ...required, ...optional }, { requiredKeys: Object.keys(required) })
const typed = (type: string, required: Fields, optional: Fields = {}) =>
  shape({ type: fc.constant(type), ...required }, optional)
const part = (type: string, required: Fields, optional: Fields = {}) =>
  typed(type, required, { providerOptions, addedLater: json, ...optional })

const bare = fc.oneof(fc.base64String(), bytes, url, url.map(String), ids)
const tagged = fc.oneof(
  typed("data", { data: fc.oneof(fc.base64String(), bytes) }),
  typed("url", { url }, { originalUrl: text }),
  typed("reference", { reference: ids }),
  typed("text", { text })
)
const textPart = part("text", { text })
const file = part("file", { data: fc.oneof(bare, tagged), mediaType }, { filename: text })
const unknown = part("hologram", { depth: json }, { options: json })
const item = fc.oneof(
  textPart,
  file,
  part("image-data", { data: fc.base64String(), mediaType }),
  part("file-url", { url: url.map(String) }, { mediaType }),
  part("file-id", { fileId: text }),
  part("custom", {})
)
const output = fc.oneof(
  ...["text", "error-text"].map((type) => part(type, { value: text })),
  ...["json", "error-json"].map((type) => part(type, { value: json })),
  part("execution-denied", {}, { reason: text }),
  part("content", { value: fc.array(item, { maxLength: 3 }) }),
  unknown
)
const result = part("tool-result", { toolCallId: text, toolName: text, output })
const parts = (...kinds: Array<fc.Arbitrary<unknown>>) => fc.array(fc.oneof(...kinds, unknown), { maxLength: 4 })
const message = (role: string, content: fc.Arbitrary<unknown>) =>
  shape({ role: fc.constant(role), content }, { providerOptions, summary: fc.boolean() })

const reply = parts(
  textPart,
  file,
  result,
  part("reasoning", { text }),
  part("reasoning-file", { data: bytes, mediaType }),
  part("custom", { kind: fc.constant("openai.compaction") }),
  part("tool-call", { toolCallId: text, toolName: text, input: json }, { providerExecuted: fc.boolean() }),
  part("tool-approval-request", { approvalId: text, toolCallId: text }, { signature: text })
)
const approval = part("tool-approval-response", { approvalId: text, approved: fc.boolean() }, { reason: text })
const messages = fc.array(
  fc.oneof(
    message("system", text),
    message("user", fc.oneof(text, parts(textPart, file, part("image", { image: bare }, { mediaType })))),
    message("assistant", fc.oneof(text, reply)),
    message("tool", parts(result, approval))
  ),
  { maxLength: 6 }
) as fc.Arbitrary<Array<ModelMessage>>

test("messages come back from a Prompt as they were", async () => {
  const { PROPERTY_RUNS = 400, PROPERTY_SEED = 1 } = process.env
  await fc.assert(
    fc.property(messages, (given) => void expect(fromPrompt(toPrompt(given))).toEqual(given)),
    { seed: Number(PROPERTY_SEED), numRuns: Number(PROPERTY_RUNS) }
  )
})

test("each part becomes its counterpart, so that strategies can read it", () => {
  const call = { toolCallId: "1", toolName: "read" }
  const { content } = toPrompt([
    { role: "user", content: [{ type: "image", image: "AAAA" }] },
    { role: "assistant", content: [{ type: "tool-call", ...call, input: { path: "a" } }] },
    { role: "tool", content: [{ type: "tool-result", ...call, output: { type: "error-text", value: "gone" } }] }
  ])
  expect(content.map((each) => each.content[0])).toMatchObject([
    { type: "file", data: "AAAA", mediaType: "image/*" },
    { type: "tool-call", id: "1", name: "read", params: { path: "a" }, providerExecuted: false },
    { type: "tool-result", id: "1", name: "read", result: "gone", isFailure: true, providerExecuted: false }
  ])
})

test("a Prompt that Effect made gives messages that the SDK accepts", () => {
  const files = ["AAAA", "https://example.com/a.png", new Uint8Array([1])].map((data) =>
    Prompt.makePart("file", { data, mediaType: "image/png" })
  )
  const call = { id: "1", name: "read", providerExecuted: false }
  const converted = fromPrompt(
    Prompt.fromMessages([
      Prompt.makeMessage("user", { content: files }),
      Prompt.makeMessage("assistant", { content: [Prompt.makePart("tool-call", { ...call, params: {} })] }),
      Prompt.makeMessage("tool", {
        content: [Prompt.makePart("tool-result", { ...call, result: undefined, isFailure: false })]
      })
    ])
  )
  expect(converted.map((each) => modelMessageSchema.safeParse(each).error)).toEqual([undefined, undefined, undefined])
  expect(converted[0]!.content).toMatchObject(["data", "url", "data"].map((type) => ({ data: { type } })))
})

test.each([
  ["hello", /must be an array/],
  [[{ role: "robot", content: "" }], /message 0 needs one of the roles/],
  [[{ role: "user", parts: [] }], /convertToModelMessages/],
  [[{ role: "user", content: [null] }], /has no type/]
])("toPrompt names what is wrong with %j", (given, message) => {
  expect(() => toPrompt(given as never)).toThrow(message)
})
