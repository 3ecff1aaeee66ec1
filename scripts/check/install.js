// Installs the package into empty projects as a user would, and uses it there. The git install takes the last commit.
import assert from "node:assert/strict"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { ownModules, rewriteImports } from "../effect4.js"
import { attempt, blocksOf, entriesFor, expectNone, pack, root, run, scratch, typeErrors } from "./tools.js"

const [example] = blocksOf(readFileSync(join(root, "README.md"), "utf8"))
assert(example, "README.md has no ts block")

/** The first example of the AI SDK's page, and a call that must be compacted, to a provider that answers from memory. */
const aiSdkExample = `${blocksOf(readFileSync(join(root, "docs/ai-sdk.md"), "utf8"))[0].code}
import { createAnthropic } from "@ai-sdk/anthropic"
import { Budget } from "effect-compaction"

const fetch = async (_: unknown, request?: RequestInit) => {
  const content = [{ type: "text", text: String(JSON.parse(String(request?.body)).messages.length) }]
  return Response.json({ type: "message", content, stop_reason: "end_turn", usage: { input_tokens: 9, output_tokens: 1 } })
}
const counting = wrapLanguageModel({
  model: createAnthropic({ apiKey: "none", fetch })("claude-sonnet-4-5"),
  middleware: middleware(Strategy.auto({ budget: Budget.tokens(3000), summarize: false }))
})
const messages = Array.from({ length: 101 }, (_, at) => ({
  role: at % 2 === 0 ? ("user" as const) : ("assistant" as const),
  content: "Every job finished without errors. ".repeat(20)
}))
console.log((await new ToolLoopAgent({ model: counting }).generate({ messages })).text)
`

const majors = [
  {
    major: 3,
    peers: ["effect@3", "@effect/ai"],
    optionalPeers: ["js-tiktoken", "@effect/workflow"],
    code: example.code,
    wrongEntry: ["effect-compaction/v4", /needs-effect-4/]
  },
  {
    major: 4,
    peers: ["effect@4"],
    optionalPeers: ["js-tiktoken"],
    code: rewriteImports(example.code, [[/^@effect\/ai(\/.+)?$/, "effect/ai$1"], ownModules]),
    wrongEntry: ["effect-compaction", /needs-effect-3/]
  }
]

const transcript = [
  { role: "user", content: "Read the logs." },
  ...Array.from({ length: 12 }, (_, step) => {
    const call = {
      id: `call_${step}`,
      type: "function",
      function: { name: "read", arguments: `{"path":"${step}.log"}` }
    }
    return [
      { role: "assistant", content: null, tool_calls: [call] },
      { role: "tool", tool_call_id: call.id, content: `Job ${step} finished without errors.\n`.repeat(60) }
    ]
  }).flat(),
  { role: "assistant", content: "Every job finished." }
]

/** Type-checks a module with our declarations, which `skipLibCheck` would pass over, then runs it. */
const checkAndRun = (project, name, code) => {
  const file = `${name}.ts`
  writeFileSync(join(project, file), code)
  const compilerOptions = { strict: true, skipLibCheck: false, module: "nodenext", types: [] }
  const errors = typeErrors(project, { compilerOptions, files: [file] })
  expectNone(errors.filter((error) => !/^node_modules\/(?!effect-compaction\/)/.test(error)))
  return run(project, process.execPath, file)
}

const checkCommand = (project) => {
  writeFileSync(join(project, "run.json"), JSON.stringify(transcript))
  const args = ["replay", "run.json", "--budget", "3000", "--html", "report.html"]
  assert.match(run(project, "node_modules/.bin/effect-compaction", ...args), /^\W*auto\b.*\d/m)
  assert.match(readFileSync(join(project, "report.html"), "utf8"), /uPlot/)
}

const checkInstall = (source, { code, major, optionalPeers, peers, wrongEntry: [entry, hint] }) => {
  const project = scratch()
  writeFileSync(join(project, "package.json"), JSON.stringify({ private: true, type: "module" }))
  run(project, "npm", "i", ...peers, source)
  assert.notEqual(checkAndRun(project, "example", code).trim(), "", "The README's example printed nothing")
  checkCommand(project)
  assert.match(attempt(project, process.execPath, "-e", `import("${entry}")`).stderr, hint)

  const [aiSdk] = entriesFor(major).filter((name) => name.endsWith("/ai-sdk"))
  run(project, process.execPath, "-e", `import("${aiSdk}")`)

  run(project, "npm", "i", ...optionalPeers, "ai", "@ai-sdk/anthropic")
  const sent = checkAndRun(project, "ai-sdk", rewriteImports(aiSdkExample, major === 4 ? [ownModules] : []))
  assert(Number(sent) > 0 && Number(sent) < 50, `The middleware sent ${sent} of 101 messages`)
  const exports = entriesFor(major).map((name, index) => `export * as entry${index} from "${name}"\n`)
  checkAndRun(project, "entries", exports.join(""))
}

for (const [kind, source] of Object.entries({ tarball: pack(), git: `git+${pathToFileURL(root)}` })) {
  for (const setup of majors) {
    const start = performance.now()
    checkInstall(source, setup)
    console.log(
      `The ${kind} install works on Effect ${setup.major} (${Math.round((performance.now() - start) / 1000)} s)`
    )
  }
}
