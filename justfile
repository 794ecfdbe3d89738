# Install what is missing, lint and run every test
test:
    scripts/test

# Lint the Rust code and run the quick tests
check:
    scripts/check

# Lint some of rust, python, javascript and shell, or all of them
lint *languages:
    scripts/lint {{ languages }}

# Build a wheel and a plain archive into dist/
package *flags:
    scripts/package {{ flags }}

# Run the price job on the built-in shop
demo *flags:
    cargo run --release --locked -- demo {{ flags }}

# Run counterfoil beside all of its peers, or one benchmark such as prices
bench name="all" *flags:
    python3 benches/{{ name }}.py {{ flags }}

# Run the crash simulator on many seeds
sim seeds="100000":
    COUNTERFOIL_SIM_SEEDS={{ seeds }} cargo test --release --locked --lib sim::seeds -- --nocapture

# Run a judge and the tool loop against a small real model, served by llama.cpp
local-model *flags:
    python3 benches/local_model.py {{ flags }}

# Start a development cluster: Temporal and two workers
cluster:
    scripts/cluster

# Fuzz every parser, or some, for this many seconds each
fuzz seconds="600" *targets:
    scripts/fuzz {{ seconds }} {{ targets }}
