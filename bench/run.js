// Compiles the library and the speed benchmark as the package is compiled, and runs them with no loader in between.
import { spawnSync } from "node:child_process"
import { existsSync, rmSync, writeFileSync } from "node:fs"
import { fileURLToPath } from "node:url"

const local = (path) => fileURLToPath(new URL(path, import.meta.url))

const run = (command, args, options) => {
  const { status } = spawnSync(command, args, { stdio: "inherit", ...options })
  if (status !== 0) process.exit(status ?? 1)
}

if (!existsSync(local("node_modules"))) {
  run("npm", ["ci", "--ignore-scripts", "--loglevel=error"], { cwd: local("."), shell: process.platform === "win32" })
}
rmSync(local("dist"), { recursive: true, force: true })
run(process.execPath, [local("../node_modules/typescript/bin/tsc"), "-p", local("."), "--noCheck"])
writeFileSync(
  local("dist/package.json"),
  JSON.stringify({ type: "module", imports: { "#compat": "./src/internal/upstream/v3.js" } })
)
run(process.execPath, [local("dist/bench/speed/main.js"), ...process.argv.slice(2)])
