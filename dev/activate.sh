# Sourced by .venv/bin/activate. Adds the built messages, and puts the checkout ahead of its installed copy.
_mambamap_root="${VIRTUAL_ENV%/.venv}"
if [ -f "$_mambamap_root/install/setup.sh" ]; then
    COLCON_CURRENT_PREFIX="$_mambamap_root/install"
    . "$_mambamap_root/install/setup.sh"
fi
export PYTHONPATH="$_mambamap_root${PYTHONPATH:+:$PYTHONPATH}"
unset _mambamap_root
