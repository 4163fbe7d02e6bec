ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
# With --target, the flag stays off procedural macros, which cannot be linked statically.
RUN target="$(uname -m)-unknown-linux-gnu" \
 && RUSTFLAGS='-C target-feature=+crt-static' cargo build --locked --release --target "$target" -p nodesmith \
 && install -D "target/$target/release/nodesmith" /image/usr/bin/nodesmith \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && mkdir /image/host && ln -s /proc /image/host/proc

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/bin/nodesmith"]
