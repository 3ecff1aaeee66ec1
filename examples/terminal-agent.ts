/**
 * A terminal agent with `/compact`, `/undo` and resume, for any OpenAI-compatible server. It is written for Effect 4.
 *
 * In a clone:          npm run agent -- <url> <model>
 * In your own project: npm install effect@4 @effect/ai-openai-compat effect-compaction
 *                      node terminal-agent.ts <url> <model>
 */
import { existsSync } from "node:fs"
import { readdir, readFile, realpath, rename, stat, writeFile } from "node:fs/promises"
import { isAbsolute, relative, sep } from "node:path"
import { createInterface } from "node:readline"
import { OpenAiClient, OpenAiLanguageModel } from "@effect/ai-openai-compat"
import { Effect, Layer, Redacted, Schema, Stream } from "effect"
import { Chat, Tool, Toolkit } from "effect/ai"
import { FetchHttpClient } from "effect/http"
import { Archive, Compaction, Events, Strategy } from "effect-compaction/v4"

const SAVED = ".agent-chat.json"
const SYSTEM = "You answer questions about the files in the working directory. Read before you answer."
const COMMANDS = "Commands: /compact [focus], /undo. Ctrl-D quits."

/** A model or a file may hold control characters, on which a terminal would act. */
const print = (text: string) => Effect.sync(() => void process.stdout.write(text.replace(/[^\P{Cc}\n\t]/gu, "")))
const attempt = <A>(run: () => Promise<A>) => Effect.tryPromise({ try: run, catch: (error) => error as Error })

/** Links are followed first, so none leads outside. Hidden files are refused, since they often hold keys. */
const read = async (path: string): Promise<string> => {
  const inside = relative(await realpath("."), await realpath(path)) || "."
  if (inside !== "." && (isAbsolute(inside) || inside.split(sep).some((name) => name.startsWith(".")))) {
    return "Refused: that is hidden, or outside the working directory."
  }
  const stats = await stat(inside)
  if (stats.isDirectory()) return (await readdir(inside)).filter((name) => !name.startsWith(".")).join("\n")
  return stats.isFile() && stats.size <= 1e6 ? readFile(inside, "utf8") : "Refused: that is not a file of 1 MB or less."
}

const files = Toolkit.make(
  Tool.make("read", {
    description: "Reads a file, or lists a folder, in the working directory.",
    parameters: Schema.Struct({ path: Schema.String }),
    success: Schema.String
  })
)
const handlers = files.toLayer({ read: ({ path }) => Effect.promise(() => read(path).catch(String)) })
// With the archive's tools, the model can get back whatever a compaction removed.
const toolkit = Toolkit.merge(files, Archive.toolkit)

const status = Events.layer((event) => {
  if (event._tag === "CompactionStarted") return print(`[compacting ${event.tokensBefore} tokens…]\n`)
  if (event._tag !== "Compaction") return Effect.void
  return print(`[${event.outcome}: ${event.tokensBefore} → ${event.tokensAfter} tokens]\n`)
})

const open = existsSync(SAVED)
  ? attempt(() => readFile(SAVED, "utf8")).pipe(
      Effect.flatMap(Chat.fromJson),
      Effect.mapError(({ message }) => new Error(`Cannot resume from ${SAVED}: ${message}`))
    )
  : Chat.fromPrompt([{ role: "system", content: SYSTEM }])

const agent = Effect.gen(function* () {
  const chat = yield* Effect.flatMap(open, Compaction.chat(Strategy.auto()))

  // The export holds the compactions too. Renaming means that a crash leaves the old file or the new, and never half.
  const save = Effect.flatMap(chat.exportJson, (json) =>
    attempt(() => writeFile(`${SAVED}.new`, json, { mode: 0o600 }).then(() => rename(`${SAVED}.new`, SAVED)))
  )

  const undo = Effect.gen(function* () {
    const request = (yield* chat.transcript).content.findLastIndex(({ role }) => role === "user")
    if (request >= 0) yield* chat.rewind(request)
    yield* print(request >= 0 ? "Took back the last request.\n" : "Nothing to undo.\n")
  })

  const ask = (prompt: string) =>
    Stream.runForEach(chat.streamText({ prompt, toolkit, maxSteps: 25 }), (part) => {
      if (part.type === "tool-call") return print(`[${part.name} ${JSON.stringify(part.params)}]\n`)
      return print(part.type === "text-delta" ? part.delta : part.type === "text-end" ? "\n" : "")
    })

  const obey = Effect.fnUntraced(function* (line: string) {
    const [command, ...focus] = line.split(/\s+/)
    if (command === "/compact") yield* chat.compactNow({ focus: focus.join(" ") || undefined })
    else if (command === "/undo") yield* undo
    else if (/^\/\w*$/.test(line)) yield* print(`${COMMANDS}\n`)
    else if (line !== "") yield* ask(line)
  })

  const showPrompt = Effect.gen(function* () {
    const [{ content }, { usedTokens }] = [yield* chat.transcript, yield* chat.contextUsage]
    yield* print(`\n${content.length - 1} messages, ${usedTokens} tokens in context > `)
  })

  yield* print(`${COMMANDS} The chat is kept in ${SAVED}.\n`)
  yield* showPrompt
  const lines = Stream.fromAsyncIterable(createInterface({ input: process.stdin }), (error) => error as Error)
  yield* Stream.runForEach(lines, (line) =>
    obey(line.trim()).pipe(
      Effect.catch((error) => print(`Failed: ${error.message}\n`)),
      Effect.andThen(save),
      Effect.andThen(showPrompt)
    )
  )
})

const [apiUrl = "", model, ...extra] = process.argv.slice(2)
if (!/^https?:\/\//.test(apiUrl) || !model || extra.length > 0) {
  console.error("Give the server's URL, which usually ends in /v1, and a model. Put any key in AGENT_API_KEY.")
  process.exit(2)
}
const key = process.env.AGENT_API_KEY
const languageModel = OpenAiLanguageModel.model(model).pipe(
  Layer.provide(OpenAiClient.layer({ apiUrl, apiKey: key ? Redacted.make(key) : undefined })),
  Layer.provide(FetchHttpClient.layer)
)

void agent.pipe(
  Effect.provide([languageModel, handlers, Archive.layerTranscript, status]),
  Effect.catch((error) => Effect.sync(() => (console.error(error.message), process.exit(1)))),
  Effect.runPromise
)
