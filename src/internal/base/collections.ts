export const sumOf = <A>(items: ReadonlyArray<A>, f: (item: A) => number): number => {
  let sum = 0
  for (const item of items) sum += f(item)
  return sum
}

/** Appends `value` to the list under `key`. */
export const addTo = <K, V>(groups: Map<K, Array<V>>, key: K, value: V): void => {
  groups.getOrInsert(key, []).push(value)
}
