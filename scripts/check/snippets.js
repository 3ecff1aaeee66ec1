// Type-checks and runs every ts block of the README, the docs and the JSDoc, against the source.
import { Console } from "node:console"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Writable } from "node:stream"
import { setImmediate } from "node:timers/promises"
import { pathToFileURL } from "node:url"
import { register } from "tsx/esm/api"
import { blocksOf, expectNone, root, scratch, typeErrors } from "./tools.js"

const TIMEOUT_MS = 30_000

const filesIn = (folder, extension) =>
  readdirSync(join(root, folder), { recursive: true })
    .filter((file) => file.endsWith(extension))
    .map((file) => join(folder, file))

const problems = []

const snippetsOf = (origin) => {
  const text = readFileSync(join(root, origin), "utf8")
  if (origin.endsWith(".md")) return blocksOf(text)
  if (/@example(?!.*\n *\* ```ts)/.test(text)) problems.push(`${origin}: an @example does not start with a ts block`)
  return blocksOf(text.replace(/^ *\*(?: |$)/gm, ""))
}

// Inside the checkout, so that imports find node_modules and the paths of tsconfig.json.
const folder = scratch(join(root, ".snippets-"))
const snippets = new Map(
  ["README.md", ...filesIn("docs", ".md"), ...filesIn("src", ".ts")]
    .flatMap((origin) => snippetsOf(origin).map((block) => ({ origin, ...block })))
    .map((snippet, index) => [`${index}.ts`, snippet])
)
for (const [name, { code, line }] of snippets) {
  // The blank lines give each statement the line number that it has in its own file.
  writeFileSync(join(folder, name), `${"\n".repeat(line)}${code}export {}\n`)
}

const config = {
  extends: "../tsconfig.json",
  compilerOptions: { noUnusedLocals: false },
  include: [".", "../src", "../examples"]
}
problems.push(
  ...typeErrors(folder, config).map((error) => error.replace(/^\d+\.ts/, (name) => snippets.get(name).origin))
)

register({ tsconfig: join(folder, "tsconfig.json") })

let current
const fail = (error) => problems.push(`${current.origin}:${current.line}: the block threw ${error}`)
process.on("unhandledRejection", fail).on("uncaughtException", fail)

const terminal = console
globalThis.console = new Console(new Writable({ write: (_chunk, _encoding, done) => done() }))
globalThis.fetch = () => Promise.reject(new Error("A snippet must run without a network"))
process.chdir(scratch())

for (const [name, snippet] of snippets) {
  current = snippet
  let timer
  const timeout = new Promise((_, reject) => (timer = setTimeout(reject, TIMEOUT_MS, "a timeout")))
  await Promise.race([import(pathToFileURL(join(folder, name))), timeout]).catch(fail)
  clearTimeout(timer)
  // Lets a promise that the block did not await reject while the block is still the current one.
  await setImmediate()
}

// Work that a block left running counts too, so the verdict waits for it.
const finish = () => {
  globalThis.console = terminal
  expectNone(problems)
  console.log(`${snippets.size} snippets compile and run`)
  process.exit(0)
}
process.once("beforeExit", finish)
setTimeout(() => {
  problems.push("A block left work running that does not end")
  finish()
}, TIMEOUT_MS).unref()
