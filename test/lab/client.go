package lab

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// client is the two ways to drive the runtime: crictl, or gRPC.
type client interface {
	runPod(ctx context.Context, pod *Pod) (id string, err error)
	removePod(ctx context.Context, id string) error
	create(ctx context.Context, pod *Pod, config *cri.ContainerConfig) (id string, err error)
	start(ctx context.Context, id string) error
	update(ctx context.Context, id string, resources *cri.LinuxContainerResources) error
	exec(ctx context.Context, id string, command []string) (stdout string, err error)
	stop(ctx context.Context, id string) error
	remove(ctx context.Context, id string) error
}

func (l *Lab) dialCRI() error {
	const redial = 25 * time.Millisecond
	bounded := func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
	) error {
		ctx, cancel := context.WithTimeout(ctx, l.Timeout)
		defer cancel()
		return invoke(ctx, method, request, reply, conn, opts...)
	}
	conn, err := grpc.NewClient("unix://"+l.RuntimeSocket(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(bounded),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: redial, Multiplier: 1, MaxDelay: redial},
			MinConnectTimeout: l.Timeout,
		}))
	if err != nil {
		return err
	}
	l.conn = conn
	l.CRI = cri.NewRuntimeServiceClient(conn)
	return nil
}
