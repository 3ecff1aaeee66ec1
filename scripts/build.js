// Builds the one source twice: dist/v3 for Effect 3 and dist/v4 for Effect 4.
import { spawn } from "node:child_process"
import { once } from "node:events"
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { basename, join, posix, sep } from "node:path"
import { effect4Modules, ownModules, rewriteImports, specifiersOf } from "./effect4.js"

const require = createRequire(import.meta.url)
const { exports } = require("../package.json")

const filesIn = (folder, pattern) =>
  readdirSync(folder, { recursive: true })
    .filter((entry) => pattern.test(entry))
    .map((entry) => posix.join(folder, entry.replaceAll(sep, "/")))

const build = async (major, modules) => {
  const args = [join(require.resolve("typescript/package.json"), "../bin/tsc"), "-p", `scripts/tsconfig.${major}.json`]
  const [status] = await once(spawn(process.execPath, args, { stdio: "inherit" }), "exit")
  if (status !== 0) throw new Error(`tsc failed for ${major}`)
  for (const file of filesIn(`dist/${major}`, /\.(js|d\.ts)$/)) {
    const compat = posix.relative(posix.dirname(file), `dist/${major}/internal/upstream/${major}.js`)
    const rules = [[/^#compat$/, compat.startsWith(".") ? compat : `./${compat}`], ...modules]
    writeFileSync(file, rewriteImports(readFileSync(file, "utf8"), rules))
  }
}

/**
 * With the wrong Effect installed, an import fails before any code can run to explain why. The error does name the
 * importing file, so each root entry is a file whose path is the explanation, and which imports a module that only
 * its own major has.
 */
const writeRootEntry = ({ default: code, types }, major, probe) => {
  const folder = posix.dirname(types)
  const index = `export * from "${posix.relative(folder, `dist/${major}/index.js`)}"\n`
  mkdirSync(folder, { recursive: true })
  writeFileSync(types, index)
  writeFileSync(code, `export {} from "${probe}"\n${index}`)
}

const declarationOf = (file) => posix.normalize(file).replace(/\.js$/, ".d.ts")

const removeUnreachableDeclarations = () => {
  const reached = new Set(Object.values(exports).flatMap(({ types }) => (types ? posix.normalize(types) : [])))
  for (const file of reached) {
    for (const specifier of specifiersOf(readFileSync(file, "utf8"))) {
      if (specifier.startsWith(".")) reached.add(declarationOf(posix.join(posix.dirname(file), specifier)))
    }
  }
  for (const file of filesIn("dist", /\.d\.ts$/)) if (!reached.has(file)) rmSync(file)
}

rmSync("dist", { recursive: true, force: true })
await Promise.all([build("v3", []), build("v4", [...effect4Modules, ownModules])])
writeRootEntry(exports["."], "v3", "effect/Either")
writeRootEntry(exports["./v4"], "v4", "effect/Result")
removeUnreachableDeclarations()

cpSync("scripts/bin.js", "dist/bin.js")
chmodSync("dist/bin.js", 0o755)

// The HTML report inlines these, so that nobody has to install the chart library.
for (const file of ["dist/uPlot.iife.min.js", "dist/uPlot.min.css", "LICENSE"]) {
  cpSync(require.resolve(`uplot/${file}`), join("dist/uplot", basename(file)))
}
