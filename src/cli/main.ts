/** The `effect-compaction` command. From source: `npx tsx src/cli/main.ts --help`. */
import { HELP, readArgs, UsageError } from "./args.js"
import { replay } from "./replay.js"
import { claimStreams, complain, print } from "./terminal.js"

claimStreams()
try {
  const args = readArgs(process.argv.slice(2))
  process.exitCode = args === "help" ? Number(!(await print(HELP))) : await replay(args)
} catch (error) {
  if (!(error instanceof UsageError)) throw error
  complain(`${error.message} (see --help)`)
  process.exitCode = 2
}
