version: "2"

run:
  build-tags: [cluster]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - intrange
    - lll
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    rules:
      - {linters: [forbidigo], path-except: '^(allocator|internal/(workload|target|request|placed|node|policy|report|simulate|noise))/'}
      - {linters: [forbidigo], path: '_test\.go$'}
  settings:
    lll: {line-length: 120}
    nolintlint: {require-explanation: true, require-specific: true}
    gocritic:
      disabled-checks: [appendAssign, ifElseChain]
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|After|Sleep|Tick)$', msg: decisions read no clock}
    depguard:
      rules:
        # Each layer lists the packages of this module that it may import.
        base:
          files:
            - "**/internal/base/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
        inputs:
          files:
            - "**/config/*.go"
            - "**/topology/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
        allocator:
          files:
            - "**/allocator/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
        data:
          files:
            - "**/internal/workload/**"
            - "**/internal/target/**"
            - "**/internal/starter/**"
            - "**/internal/noise/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/internal/workload
        # A source imports no other, and the resolver none.
        request:
          files:
            - "**/internal/request/**"
            - "!**/internal/request/all/**"
            - "!**/internal/request/cpupooler/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/request/bounded
        cpupooler:
          files:
            - "**/internal/request/cpupooler/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/request/bounded
            - github.com/corral-nri/corral/internal/request/cpupooler/
        sources:
          files:
            - "**/internal/request/all/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/request
        node:
          files:
            - "**/internal/node/**"
            - "**/internal/placed/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/placed
            - github.com/corral-nri/corral/internal/node/
        policy:
          files:
            - "**/internal/policy/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/placed
        status:
          files:
            - "**/internal/status/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/status
        report:
          files:
            - "**/internal/report/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/placed
            - github.com/corral-nri/corral/internal/policy/
            - github.com/corral-nri/corral/internal/status$
        simulate:
          files:
            - "**/internal/simulate/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/placed
            - github.com/corral-nri/corral/internal/node
            - github.com/corral-nri/corral/internal/policy/locality
            - github.com/corral-nri/corral/internal/report
            - github.com/corral-nri/corral/internal/status$
            - github.com/corral-nri/corral/internal/simulate/
        host:
          files:
            - "**/internal/host/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/noise
            - github.com/corral-nri/corral/internal/host/
        control:
          files:
            - "**/internal/control/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/request$
            - github.com/corral-nri/corral/internal/placed
            - github.com/corral-nri/corral/internal/node
            - github.com/corral-nri/corral/internal/policy/
            - github.com/corral-nri/corral/internal/report
            - github.com/corral-nri/corral/internal/status$
            - github.com/corral-nri/corral/internal/host/
        plugin:
          files:
            - "**/plugin/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/starter
            - github.com/corral-nri/corral/internal/status$
            - github.com/corral-nri/corral/internal/control
        programs:
          files:
            - "**/internal/daemon/**"
            - "**/internal/cli/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/plugin
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/target
            - github.com/corral-nri/corral/internal/noise
            - github.com/corral-nri/corral/internal/request
            - github.com/corral-nri/corral/internal/node
            - github.com/corral-nri/corral/internal/report
            - github.com/corral-nri/corral/internal/status
            - github.com/corral-nri/corral/internal/simulate/
            - github.com/corral-nri/corral/internal/host/
            - github.com/corral-nri/corral/internal/control
            - github.com/corral-nri/corral/internal/daemon
            - github.com/corral-nri/corral/internal/cli
        kube:
          files:
            - "**/internal/kube/**"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: github.com/corral-nri/corral/, desc: "see Layers in docs/architecture.md"}
          allow:
            - github.com/corral-nri/corral/internal/base/
            - github.com/corral-nri/corral/config
            - github.com/corral-nri/corral/topology
            - github.com/corral-nri/corral/allocator
            - github.com/corral-nri/corral/internal/workload
            - github.com/corral-nri/corral/internal/request
            - github.com/corral-nri/corral/internal/status
            - github.com/corral-nri/corral/internal/simulate/
            - github.com/corral-nri/corral/internal/host/measure
            - github.com/corral-nri/corral/internal/host/rapl
            - github.com/corral-nri/corral/internal/cli/render
            - github.com/corral-nri/corral/internal/kube/
        decisions:
          files:
            - "**/allocator/*.go"
            - "**/internal/{workload,target,request,placed,node,policy,report,simulate,noise}/**"
            - "!$test"
          deny:
            - {pkg: os, desc: decisions do no I/O}
            - {pkg: net, desc: decisions do no I/O}
            - {pkg: syscall, desc: decisions do no I/O}
            - {pkg: golang.org/x/sys, desc: decisions do no I/O}
            - {pkg: log, desc: decisions do not log}
            - {pkg: github.com/sirupsen/logrus, desc: decisions do not log}
            - {pkg: math/rand, desc: decisions are deterministic}
        protocols:
          files: ["**/internal/{control,host}/**", "!$test"]
          deny:
            - {pkg: github.com/containerd/nri, desc: only package plugin speaks NRI}
            - {pkg: net/http, desc: the daemon serves HTTP}
        testkit:
          files: ["**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/corral-nri/corral/internal/testkit, desc: it is for tests}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
