# Sourced by the soak's workers, with $who set. The journal is outside the small disk, and ecc knows nothing of it.
attempt=${ECC_RESULT_FILE%/out/*}
attempt=${attempt##*/workers/}

note() { echo "$1 $who $attempt ${2:--}" >>"$HOME/journal"; }

# put PATH: a file that names itself, noted only once it is written.
put() {
  local present
  { read -r present <"$1"; } 2>/dev/null
  [ "$present" = "$who $1" ] || { echo "$who $1" >"$1" && note wrote "$1"; }
}

note started $$
first=
if [ ! -e "$HOME/seen/${who//\//-}" ]; then
  first=yes
  : >"$HOME/seen/${who//\//-}"
  found=$(git --no-optional-locks status --porcelain --ignored | head -n 5)
  [ -z "$found" ] || note found "${found//$'\n'/, }"
fi
