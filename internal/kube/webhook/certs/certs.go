// Package certs keeps the webhook's certificate: in a Secret that all replicas
// share, trusted by the API server, and renewed in time.
package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/corral-nri/corral/internal/kube/client"
)

const (
	lifetime    = 365 * 24 * time.Hour
	renewWithin = lifetime / 3
	bundleKey   = "ca.crt"
)

// Keeper holds the certificate to serve.
type Keeper struct {
	Client   *client.Client
	Secret   client.Ref
	Service  client.Ref
	Webhooks string // the name of both configurations
	// External means that cert-manager, or another, fills the Secret and the configurations.
	External bool

	serving atomic.Pointer[tls.Certificate]
	next    *tls.Certificate // what the Secret had in the last round
}

// Certificate is for tls.Config.
func (k *Keeper) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := k.serving.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, fmt.Errorf("the Secret %s has no certificate yet", k.Secret)
}

// Expiry returns when the certificate in use ends, if there is one.
func (k *Keeper) Expiry() (at time.Time, known bool) {
	certificate := k.serving.Load()
	if certificate == nil {
		return time.Time{}, false
	}
	return certificate.Leaf.NotAfter, true
}

// Reconcile renews what is due, and loads the Secret.
func (k *Keeper) Reconcile(ctx context.Context) error {
	secret, err := k.Client.Secrets(k.Secret.Namespace).Get(ctx, k.Secret.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !k.External {
		if err := k.renewSecret(ctx, secret); err != nil {
			return err
		}
		if err := k.trust(ctx, secret.Data[bundleKey]); err != nil {
			return err
		}
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return fmt.Errorf("the Secret %s: %w", k.Secret, err)
	}
	// A successor of its own making waits one round, so that every API server trusts it by then.
	if k.External || k.next == nil || k.next.Leaf.Equal(pair.Leaf) {
		k.serving.Store(&pair)
	}
	k.next = &pair
	return nil
}

// renewSecret changes the Secret, here and in the cluster, if its certificate is due.
func (k *Keeper) renewSecret(ctx context.Context, secret *corev1.Secret) error {
	host := k.Service.Name + "." + k.Service.Namespace + ".svc"
	if !due(secret.Data, host, time.Now()) {
		return nil
	}
	data, err := renew(secret.Data, host)
	if err != nil {
		return err
	}
	secret.Data = data
	// Of two replicas that try at once, one gets a conflict, and then the other's certificate.
	_, err = k.Client.Secrets(k.Secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
	return err
}

// due reports whether a Secret's data is unusable, is for another host, or expires soon.
func due(data map[string][]byte, host string, now time.Time) bool {
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil || data[bundleKey] == nil {
		return true
	}
	return pair.Leaf.VerifyHostname(host) != nil || pair.Leaf.NotAfter.Sub(now) <= renewWithin
}

// renew returns a Secret's new data. Its bundle has the old certificate too, which other replicas still serve.
func renew(old map[string][]byte, host string) (map[string][]byte, error) {
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{
		Host:   host,
		MaxAge: lifetime,
	})
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		corev1.TLSCertKey:       chain,
		corev1.TLSPrivateKeyKey: key,
		bundleKey:               slices.Concat(chain, old[corev1.TLSCertKey]),
	}, nil
}
