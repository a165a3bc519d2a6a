# Computes one table of the almanac and commits it.
set -e
case $1 in
primes) program='for (n = 2; n < 200000; n++) if (!(n in crossed)) { print n; for (m = 2 * n; m < 200000; m += n) crossed[m] }' ;;
collatz) program='for (n = 1; n < 50000; n++) {
  steps = 0; for (m = n; m > 1; steps++) m = m % 2 ? 3 * m + 1 : m / 2
  if (steps > record) { record = steps; print n, steps } }' ;;
twins) program='while ((getline n < "primes.txt") > 0) { if (n - last == 2 && last) print last, n; last = n }' ;;
esac
awk "BEGIN { $program }" > "$1.txt"
git add "$1.txt"
git commit -q -m "Add the table of $1"
ecc report --summary "wrote $(awk 'END { print NR }' "$1.txt") rows to $1.txt"
