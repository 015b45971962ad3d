#!/bin/sh
# A RUSTC_WRAPPER that compiles nothing. It records each command in $PLAN_DIR.
previous= out_dir= name= suffix=
for word; do
    case $previous in --out-dir) out_dir=$word ;; --crate-name) name=$word ;; esac
    case $word in extra-filename=*) suffix=${word#*=} ;; esac
    previous=$word
done

# Cargo is asking rustc about itself.
[ -n "$out_dir" ] || exec "$@"

case $name in
build_script_*)
    # The stand-in prints what the real build's script printed.
    cat >"$out_dir/$name$suffix" <<'SCRIPT'
#!/bin/sh
run=${OUT_DIR#"$PLAN_DIR"}
cat "$REAL_BUILD_DIR${run%/out}/output" 2>/dev/null
exit 0
SCRIPT
    chmod +x "$out_dir/$name$suffix"
    ;;
*)
    printf '%s\0' "$PWD" "$@" >"$PLAN_DIR/$name$suffix.command"
    cat "/proc/$$/environ" >"$PLAN_DIR/$name$suffix.environment"
    ;;
esac
