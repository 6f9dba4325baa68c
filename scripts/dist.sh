#!/usr/bin/env bash
# Builds a release: one archive for each platform, and their checksums.
#
#   dist.sh FOLDER VERSION OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# < 3)); then
	echo "usage: dist.sh FOLDER VERSION OS/ARCH..." >&2
	exit 2
fi
out=$1 version=$2
shift 2
if [[ ! $version =~ ^[A-Za-z0-9][A-Za-z0-9.+-]*$ ]]; then
	echo "dist.sh: '$version' is no version; give one, as in: make dist VERSION=v1.2.0" >&2
	exit 2
fi

export CGO_ENABLED=0 COPYFILE_DISABLE=1
flags=(-trimpath -tags gms_pure_go)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The binary holds its libraries, whose licences ask to go with it.
notices() {
	local module dir file
	{
		echo "Go $(go env GOROOT)"
		go list "${flags[@]}" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/sinter | sort -u
	} | while read -r module dir; do
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort | while read -r file; do
			printf '\n==== %s: %s\n\n' "$module" "${file##*/}"
			cat "$file"
		done
	done
}

# Completion is the same everywhere, and only a binary for this machine can print it.
mkdir -p "$out" "$work/completions"
go build "${flags[@]}" -ldflags '-s -w' -o "$work/sinter" ./cmd/sinter
for shell in bash zsh fish; do
	"$work/sinter" completion $shell >"$work/completions/sinter.$shell"
done

archives=()
for platform; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=sinter-$version-$GOOS-$GOARCH
	echo "building $name" >&2
	mkdir "$work/$name"
	go build "${flags[@]}" -ldflags "-s -w -X main.version=$version" -o "$work/$name/sinter" ./cmd/sinter
	notices >"$work/$name/THIRD-PARTY"
	cp -R README.md CHANGELOG.md CONTRIBUTING.md LICENSE docs examples packaging "$work/completions" "$work/$name"
	tar -C "$work" -czf "$out/$name.tar.gz" "$name"
	archives+=("$name.tar.gz")
done

cd "$out"
if command -v sha256sum >/dev/null; then
	sha256sum "${archives[@]}"
else
	shasum -a 256 "${archives[@]}"
fi | tee SHA256SUMS
