ARG BUILDER=rust:1.95-bookworm

FROM ${BUILDER} AS build
WORKDIR /src
COPY . .
ARG PROFILE=release
RUN make build PROFILE=$PROFILE \
 && install -D -s "target/$(echo $PROFILE | sed s/^dev$/debug/)/nodesmith" /image/usr/bin/nodesmith \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && mkdir /image/host && ln -s /proc /image/host/proc

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/bin/nodesmith"]
