#!/bin/sh
# Build the image, and run deploy/smoke.py inside it with a user's operator module mounted in.
#   [BASE=image] [IMAGE=opgolden] deploy/smoke-image.sh docker|buildah
set -eu

engine=${1:-}
image=${IMAGE:-opgolden}
root=$(cd "$(dirname "$0")/.." && pwd)
set -- --volume "$root/deploy:/smoke:ro" --volume "$root/examples:/operators:ro" \
    --env OPGOLDEN_OPERATORS=/operators/my_operators.py

case $engine in
docker)
    docker build ${BASE:+--build-arg "BASE=$BASE"} --tag "$image" "$root"
    docker run --rm --read-only --network none "$@" --entrypoint python "$image" /smoke/smoke.py --not-root
    ;;
buildah)
    # The OCI format has no place for a health check.
    buildah bud --format docker ${BASE:+--build-arg "BASE=$BASE"} --tag "$image" "$root"
    container=$(buildah from --pull-never "$image")
    trap 'buildah rm "$container" >/dev/null' EXIT
    buildah run "$@" "$container" -- python /smoke/smoke.py --not-root
    ;;
*)
    echo "usage: $0 docker|buildah" >&2
    exit 2
    ;;
esac
