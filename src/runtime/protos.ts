/** Only the messages and fields that are used here: protobuf skips the rest. */

/** The numbers are those of `api.proto` in kubernetes/cri-api. */
export const CRI_PROTO = `
package runtime.v1;

service RuntimeService {
  rpc ListPodSandbox(ListPodSandboxRequest) returns (ListPodSandboxResponse);
  rpc PodSandboxStatus(PodSandboxStatusRequest) returns (PodSandboxStatusResponse);
  rpc ListContainers(ListContainersRequest) returns (ListContainersResponse);
  rpc ContainerStatus(ContainerStatusRequest) returns (ContainerStatusResponse);
  rpc ExecSync(ExecSyncRequest) returns (ExecSyncResponse);
  rpc StopContainer(StopContainerRequest) returns (Empty);
  rpc RemoveContainer(RemoveContainerRequest) returns (Empty);
}
service ImageService {
  rpc ImageStatus(ImageRequest) returns (ImageStatusResponse);
  rpc PullImage(ImageRequest) returns (Empty);
}
message Empty {}

message ListPodSandboxRequest { PodSandboxFilter filter = 1; }
message PodSandboxFilter { map<string, string> label_selector = 3; }
message ListPodSandboxResponse { repeated PodSandbox items = 1; }
message PodSandbox { string id = 1; PodSandboxMetadata metadata = 2; PodSandboxState state = 3; int64 created_at = 4; }
message PodSandboxMetadata { string name = 1; string uid = 2; string namespace = 3; }
enum PodSandboxState { SANDBOX_READY = 0; SANDBOX_NOTREADY = 1; }

message PodSandboxStatusRequest { string pod_sandbox_id = 1; }
message PodSandboxStatusResponse { PodSandboxStatus status = 1; }
message PodSandboxStatus { PodSandboxNetworkStatus network = 5; }
message PodSandboxNetworkStatus { string ip = 1; }

message ListContainersRequest { ContainerFilter filter = 1; }
message ContainerFilter { map<string, string> label_selector = 4; }
message ListContainersResponse { repeated Container containers = 1; }
message Container {
  string id = 1; string pod_sandbox_id = 2; ContainerMetadata metadata = 3; ContainerState state = 6;
  int64 created_at = 7;
}
message ContainerMetadata { string name = 1; uint32 attempt = 2; }
enum ContainerState { CONTAINER_CREATED = 0; CONTAINER_RUNNING = 1; CONTAINER_EXITED = 2; CONTAINER_UNKNOWN = 3; }

message ContainerStatusRequest { string container_id = 1; }
message ContainerStatusResponse { ContainerStatus status = 1; }
message ContainerStatus {
  ContainerState state = 3; int64 started_at = 5; int32 exit_code = 7; string reason = 10; string message = 11;
}

message ExecSyncRequest { string container_id = 1; repeated string cmd = 2; int64 timeout = 3; }
message ExecSyncResponse { bytes stdout = 1; bytes stderr = 2; int32 exit_code = 3; }
message StopContainerRequest { string container_id = 1; int64 timeout = 2; }
message RemoveContainerRequest { string container_id = 1; }

message ImageRequest { ImageSpec image = 1; }
message ImageSpec { string image = 1; }
message ImageStatusResponse { Image image = 1; }
message Image { string id = 1; bool pinned = 8; }
`;

/** containerd's own API, on the same socket. CRI does not show a pull that is under way. */
export const CONTENT_PROTO = `
package containerd.services.content.v1;

service Content { rpc ListStatuses(ListStatusesRequest) returns (ListStatusesResponse); }
message ListStatusesRequest {}
message ListStatusesResponse { repeated Status statuses = 1; }
message Status { string ref = 3; int64 offset = 4; }
`;
