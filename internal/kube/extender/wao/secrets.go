package wao

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/corral-nri/corral/internal/kube/client"
	"github.com/corral-nri/corral/internal/kube/extender/wao/nodeconfig"
	"github.com/corral-nri/corral/internal/kube/extender/wao/source"
)

const secretTTL = time.Minute

// A keyring has a client for each Secret.
type keyring struct {
	api       *client.Client
	namespace string
	anonymous source.Client

	mu     sync.Mutex
	byName map[string]*secret
}

// A secret keeps one client for as long as its version lasts, since the client remembers who has refused it.
type secret struct {
	lock    chan struct{} // a mutex that a caller can stop waiting for
	due     time.Time     // to be read again
	err     error
	version string
	web     source.Client
}

// dial returns the client for an endpoint. It never falls back on one without credentials.
func (k *keyring) dial(ctx context.Context, e nodeconfig.Endpoint) (source.Client, error) {
	name := e.BasicAuthSecret.Name
	if name == "" {
		return k.anonymous, nil
	}
	s := k.secret(name)
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return source.Client{}, fmt.Errorf("cannot read the Secret %q: %w", name, ctx.Err())
	}
	if !time.Now().Before(s.due) {
		s.err = k.read(ctx, name, s)
		s.due = time.Now().Add(secretTTL)
		if s.err != nil {
			s.due = time.Now().Add(slowestRetry)
		}
	}
	return s.web, s.err
}

func (k *keyring) secret(name string) *secret {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.byName[name] == nil {
		k.byName[name] = &secret{lock: make(chan struct{}, 1)}
	}
	return k.byName[name]
}

func (k *keyring) read(ctx context.Context, name string, into *secret) error {
	// The result serves other callers too, so this one's deadline must not decide it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	object, err := k.api.Secrets(k.namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("cannot read the Secret %q: %w", name, err)
	}
	username := object.Data[corev1.BasicAuthUsernameKey]
	password := object.Data[corev1.BasicAuthPasswordKey]
	if len(username) == 0 || len(password) == 0 {
		return fmt.Errorf("the Secret %q needs the keys username and password", name)
	}
	if object.ResourceVersion != into.version {
		into.version = object.ResourceVersion
		into.web = k.anonymous.As(string(username), string(password))
	}
	return nil
}
