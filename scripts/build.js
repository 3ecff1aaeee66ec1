// Builds the one source twice: dist/v3 for Effect 3 and dist/v4 for Effect 4.
import { execFileSync } from "node:child_process"
import { chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { createRequire } from "node:module"
import { basename, join, posix, sep } from "node:path"
import { effect4Modules } from "./effect4.js"

const { resolve } = createRequire(import.meta.url)
const tsc = resolve("typescript/bin/tsc")

const build = (major, modules) => {
  const outDir = `dist/${major}`
  execFileSync(process.execPath, [tsc, "-p", `scripts/tsconfig.${major}.json`], { stdio: "inherit" })
  for (const entry of readdirSync(outDir, { recursive: true })) {
    if (!/\.(js|d\.ts)$/.test(entry)) continue
    const folder = posix.dirname(entry.replaceAll(sep, "/"))
    const rewrite = (specifier) => {
      if (specifier === "#compat") return `./${posix.relative(folder, `compat/${major}.js`)}`
      const rule = modules.find(([pattern]) => pattern.test(specifier))
      return rule ? specifier.replace(...rule) : specifier
    }
    const file = join(outDir, entry)
    const code = readFileSync(file, "utf8")
    writeFileSync(
      file,
      code.replace(/(from |import\()"([^"]+)"/g, (_, keyword, specifier) => `${keyword}"${rewrite(specifier)}"`)
    )
  }
}

rmSync("dist", { recursive: true, force: true })
build("v3", [])
build("v4", effect4Modules)

cpSync("scripts/bin.js", "dist/bin.js")
chmodSync("dist/bin.js", 0o755)

// The HTML report inlines these, so that nobody has to install the chart library.
for (const file of ["dist/uPlot.iife.min.js", "dist/uPlot.min.css", "LICENSE"]) {
  cpSync(resolve(`uplot/${file}`), join("dist/uplot", basename(file)))
}
