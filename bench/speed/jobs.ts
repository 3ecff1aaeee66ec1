/** The strategies of the two jobs that peers have too. Each is due at half the history's tokens. */
import { Budget, Strategy } from "../../src/index.js"

export const cutTo = (tokens: number): Strategy.Strategy =>
  Strategy.slidingWindow({ keep: Budget.tokens(tokens) }).pipe(Strategy.whenOver(Budget.tokens(tokens)))

export const clearOver = (tokens: number): Strategy.Strategy =>
  Strategy.clearToolResults({ keepPairs: 3 }).pipe(Strategy.whenOver(Budget.tokens(tokens)))

export const halfOf = (tokens: number): number => Math.floor(tokens / 2)
