apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Only this guest can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Making an RSA key of its own takes long under emulation.
tlsCertFile: /mnt/given/keys/server.pem
tlsPrivateKeyFile: /mnt/given/keys/server.key
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 50Mi}
runtimeRequestTimeout: 10m
