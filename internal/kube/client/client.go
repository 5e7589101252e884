// Package client reaches the few kinds of Kubernetes object that corral needs. A
// whole clientset would double the agent's memory.
package client

import (
	"net/http"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"
)

// Kinds are the types that a Client can carry. A package registers its own as it is initialized.
var Kinds = runtime.NewSchemeBuilder(
	corev1.AddToScheme, admissionv1.AddToScheme, nodev1.AddToScheme, resourcev1.AddToScheme,
)

// Client is a connection to the API server.
type Client struct {
	config *rest.Config
	http   *http.Client
	scheme *runtime.Scheme
	writes *writeCounter
}

// New connects lazily.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	utilruntime.Must(Kinds.AddToScheme(scheme))
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.QPS = -1 // callers pace themselves, and the server has its own queues
	if _, _, err := rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	writes := &writeCounter{}
	config.Wrap(writes.wrap)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, http: httpClient, scheme: scheme, writes: writes}, nil
}

// REST returns the client of one API group, whose replies are JSON.
func (c *Client) REST(group schema.GroupVersion) rest.Interface {
	return c.restAccepting(group, runtime.ContentTypeJSON)
}

func (c *Client) restAccepting(group schema.GroupVersion, contentTypes string) rest.Interface {
	config := *c.config
	config.AcceptContentTypes = contentTypes
	config.GroupVersion = &group
	config.APIPath = "/apis"
	if group.Group == "" {
		config.APIPath = "/api"
	}
	client, err := rest.RESTClientForConfigAndClient(&config, c.http)
	utilruntime.Must(err) // New has checked all that varies
	return client
}

// Object is a pointer to a Kubernetes object.
type Object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

// Resource is one kind of object, in one namespace or in all.
type Resource[T any, P Object[T]] struct {
	*gentype.Client[P]
	name string
}

// Of returns a resource whose types are among the Kinds.
func Of[T any, P Object[T]](c *Client, group schema.GroupVersion, name, namespace string) Resource[T, P] {
	codec := runtime.NewParameterCodec(c.scheme)
	newObject := func() P { return new(T) }
	// Protobuf costs both ends far less, but only Kubernetes' own kinds have it.
	accepted := runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if group == Group {
		accepted = runtime.ContentTypeJSON
	}
	return Resource[T, P]{
		Client: gentype.NewClient(name, c.restAccepting(group, accepted), codec, namespace, newObject),
		name:   name,
	}
}

// Nodes returns the nodes.
func (c *Client) Nodes() Resource[corev1.Node, *corev1.Node] {
	return Of[corev1.Node](c, corev1.SchemeGroupVersion, "nodes", "")
}

// Pods returns a namespace's pods.
func (c *Client) Pods(namespace string) Resource[corev1.Pod, *corev1.Pod] {
	return Of[corev1.Pod](c, corev1.SchemeGroupVersion, "pods", namespace)
}

// ConfigMaps returns a namespace's ConfigMaps.
func (c *Client) ConfigMaps(namespace string) Resource[corev1.ConfigMap, *corev1.ConfigMap] {
	return Of[corev1.ConfigMap](c, corev1.SchemeGroupVersion, "configmaps", namespace)
}

// Secrets returns a namespace's Secrets.
func (c *Client) Secrets(namespace string) Resource[corev1.Secret, *corev1.Secret] {
	return Of[corev1.Secret](c, corev1.SchemeGroupVersion, "secrets", namespace)
}

// Events returns a namespace's events.
func (c *Client) Events(namespace string) Resource[corev1.Event, *corev1.Event] {
	return Of[corev1.Event](c, corev1.SchemeGroupVersion, "events", namespace)
}

// RuntimeClasses returns the runtime classes.
func (c *Client) RuntimeClasses() Resource[nodev1.RuntimeClass, *nodev1.RuntimeClass] {
	return Of[nodev1.RuntimeClass](c, nodev1.SchemeGroupVersion, "runtimeclasses", "")
}

// ResourceClaims returns a namespace's ResourceClaims.
func (c *Client) ResourceClaims(namespace string) Resource[resourcev1.ResourceClaim, *resourcev1.ResourceClaim] {
	return Of[resourcev1.ResourceClaim](c, resourcev1.SchemeGroupVersion, "resourceclaims", namespace)
}

// ResourceSlices returns the ResourceSlices.
func (c *Client) ResourceSlices() Resource[resourcev1.ResourceSlice, *resourcev1.ResourceSlice] {
	return Of[resourcev1.ResourceSlice](c, resourcev1.SchemeGroupVersion, "resourceslices", "")
}

// MutatingWebhooks returns the mutating webhook configurations.
func (c *Client) MutatingWebhooks() Resource[
	admissionv1.MutatingWebhookConfiguration, *admissionv1.MutatingWebhookConfiguration,
] {
	const name = "mutatingwebhookconfigurations"
	return Of[admissionv1.MutatingWebhookConfiguration](c, admissionv1.SchemeGroupVersion, name, "")
}

// ValidatingWebhooks returns the validating webhook configurations.
func (c *Client) ValidatingWebhooks() Resource[
	admissionv1.ValidatingWebhookConfiguration, *admissionv1.ValidatingWebhookConfiguration,
] {
	const name = "validatingwebhookconfigurations"
	return Of[admissionv1.ValidatingWebhookConfiguration](c, admissionv1.SchemeGroupVersion, name, "")
}

// PostToPod starts a request to a pod's subresource, such as "binding".
func (c *Client) PostToPod(namespace, name, subresource string) *rest.Request {
	return c.REST(corev1.SchemeGroupVersion).Post().
		Namespace(namespace).
		Resource("pods").
		Name(name).
		SubResource(subresource)
}
