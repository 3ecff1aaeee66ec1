/** A row for each state and a column for each input, row after row. The initial state's row starts at 0. */
export interface TransitionTable {
  readonly outputs: Int32Array
  /** Where the next state's row starts. */
  readonly nextRows: Int32Array
}

export interface Machine<State, Input> {
  readonly initial: State
  readonly inputs: ReadonlyArray<Input>
  readonly step: (state: State, input: Input) => readonly [output: number, next: State]
  /** The same for two states only if they are equal. */
  readonly keyOf: (state: State) => string | number
}

/** Runs a machine with whole-number outputs ahead of time, on each input in each state that it can reach. */
export const tabulate = <State, Input>(machine: Machine<State, Input>): TransitionTable => {
  const { initial, inputs, step, keyOf } = machine
  const states = [initial]
  const numbers = new Map([[keyOf(initial), 0]])
  const numberOf = (state: State): number => numbers.getOrInsertComputed(keyOf(state), () => states.push(state) - 1)
  const outputs: Array<number> = []
  const nextRows: Array<number> = []
  for (const state of states) {
    for (const input of inputs) {
      const [output, next] = step(state, input)
      outputs.push(output)
      nextRows.push(numberOf(next) * inputs.length)
    }
  }
  return { outputs: Int32Array.from(outputs), nextRows: Int32Array.from(nextRows) }
}
