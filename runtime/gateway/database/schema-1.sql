-- What the members of a cluster share. Each function is one round trip and one transaction.

-- Its owner may have made the schema for a user who cannot.
do $$ begin
  if to_regnamespace('policygate') is null then create schema policygate; end if;
end $$;

-- One row. `revocations` numbers them in the order of their commits.
create table cluster (
  id text not null,
  version int not null,
  revocations bigint not null default 0,
  swept timestamptz not null default now()
);
insert into cluster (id, version) values (gen_random_uuid(), 0);

-- A row is never deleted, so that old receipts still verify.
create table members (
  id text primary key,  -- of its host key
  host_key text not null,
  name text not null,
  address text not null,
  instance bigint not null,  -- grows with each start
  joined timestamptz not null default now(),
  seen timestamptz not null default now(),
  lease interval not null,
  lost_after interval not null,
  is_serving boolean not null default false,  -- from its first beat until it stops
  is_lost boolean not null default false,
  is_revoked boolean not null default false,
  takes_work boolean not null default false,
  free_jobs int not null default 0,
  free_sessions int not null default 0,
  revocations bigint not null default 0,  -- that it has put into force
  log_sequence bigint not null default 0,
  log_digest text not null default ''
);
create index present_members on members (id) where not is_lost;

create function is_up(member members) returns boolean language sql stable
  as $$ select member.is_serving and not member.is_lost and member.seen > now() - member.lease $$;

-- A caller's row is also the lock under which its jobs are counted.
create table callers (name text primary key, spent float8 not null, spent_at timestamptz not null);
create table tenants (name text primary key, kept_jobs bigint not null, kept_bytes bigint not null);

-- The id is a digest of the tenant and the correlation id, so this key decides who owns them.
create table jobs (
  id text collate "C" primary key,
  tenant text not null,
  caller text not null,
  policy text not null,
  is_session boolean not null,
  created bigint not null,  -- in milliseconds, by its owner's clock
  owner text not null,
  claim text not null,  -- tells this claim from a later one of the same owner
  state text not null,  -- `running` is committed before the job starts
  asked timestamptz,  -- when it was last refused a turn
  ended timestamptz,
  is_lost boolean not null default false,  -- it ended without its owner's word
  is_kept boolean not null default true,  -- or else only its id is remembered
  accepted boolean,
  denials int,
  kept_bytes bigint not null default 0,
  record bytea,
  parcel bytea  -- its files, unless they are a blob
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 20000);
alter table jobs alter parcel set storage external;
create index unended_jobs on jobs (caller) where ended is null;
create index jobs_by_tenant on jobs (tenant, created, id) where is_kept;
create index jobs_by_time on jobs (created, id) where is_kept;

create table outputs (job text collate "C", digest text, tenant text not null, primary key (job, digest));
create index outputs_by_digest on outputs (tenant, digest);

-- An upload, a layer or a large result, in pieces. It has no name until it is whole.
create table blobs (
  id text primary key,
  tenant text not null,
  kind text not null,
  name text,
  size bigint not null,
  touched timestamptz not null default now(),
  is_discarded boolean not null default false
);
create unique index blobs_by_name on blobs (tenant, kind, name) where not is_discarded;
create index aging_blobs on blobs (kind, touched) where not is_discarded;
create index unfinished_blobs on blobs (touched) where name is null and not is_discarded;
create index discarded_blobs on blobs (id) where is_discarded;
create table pieces (blob text, number int, bytes bytea not null, primary key (blob, number));
alter table pieces alter bytes set storage external;

-- What each tenant's uploads take, those under way included. Even an empty one takes room.
create table upload_rooms (tenant text primary key, taken bigint not null);

create function room_of(blob blobs) returns bigint language sql immutable
  as $$ select case when blob.is_discarded then 0 else (blob.size / 4096 + 1) * 4096 end $$;

create function count_upload() returns trigger language plpgsql as $$ begin
  insert into upload_rooms as r values (new.tenant, room_of(new) - coalesce(room_of(old), 0))
    on conflict (tenant) do update set taken = r.taken + excluded.taken;
  return null;
end $$;
create trigger count_upload after insert or update of size, is_discarded on blobs
  for each row when (new.kind = 'upload') execute function count_upload();

create table layers (
  job text collate "C",
  output text,
  tenant text not null,
  digest text not null,
  sources text[] not null,
  size bigint not null,
  owner text not null,
  used timestamptz not null default now(),
  claim bytea not null,
  receipt bytea not null,
  primary key (job, output)
);
create index layers_by_digest on layers (tenant, digest);

create table revocations (
  number bigint primary key,
  kind text not null,  -- key, bundle or job
  subject text not null,
  detail text not null,  -- a key's PEM, or a job's tenant and the digests of its layers
  unique (kind, subject)
);

-- False for a member that has yet to hear of a revocation, or that the others have given up.
create function is_current(_member text, _instance bigint, _revocations bigint) returns boolean
language plpgsql stable as $$ begin
  return _revocations = (select revocations from cluster)
    and exists (select from members where id = _member and instance = _instance and not is_lost);
end $$;

-- A job that has waited a second on a member with a free slot goes before any younger one.
create function has_turn(_caller text, _is_session boolean, _created bigint, _most bigint) returns boolean
language plpgsql as $$ begin
  return _most > (
    select count(*) from jobs
    where caller = _caller and ended is null and is_session = _is_session
      and (state = 'running' or (state = 'queued' and asked > now() - interval '500 ms'
                                 and created < least(_created, extract(epoch from now()) * 1000 - 1000))));
end $$;

create function claim_job(
  _member text, _instance bigint, _revocations bigint, _id text, _claim text, _tenant text, _caller text,
  _policy text, _is_session boolean, _created bigint, _state text, _record bytea, _wants_turn boolean,
  _per_minute float8, _most_pending bigint, _most_running bigint, _keep_bytes bigint,
  out ruling text, out amount bigint)
language plpgsql as $$
declare
  _spent float8;
begin
  if not is_current(_member, _instance, _revocations) then ruling := 'stale'; return; end if;
  insert into callers values (_caller, 0, now()) on conflict do nothing;
  select greatest(0, spent - greatest(0, extract(epoch from now() - spent_at)) / 60 * _per_minute)
    into _spent from callers where name = _caller for update;
  if exists (select from jobs where id = _id) then ruling := 'exists'; return; end if;
  select count(*) into amount from jobs where caller = _caller and ended is null and state <> 'running';
  if amount >= _most_pending then ruling := 'pending'; return; end if;
  if _spent + 1 > _per_minute then
    ruling := 'rate';
    amount := ceil((_spent + 1 - _per_minute) * 60 / _per_minute);
    return;
  end if;
  if (select kept_bytes from tenants where name = _tenant) >= _keep_bytes then ruling := 'full'; return; end if;
  ruling := case when _wants_turn and has_turn(_caller, _is_session, _created, _most_running)
    then 'turn' else 'claimed' end;
  insert into jobs (id, tenant, caller, policy, is_session, created, owner, claim, state, record)
    values (_id, _tenant, _caller, _policy, _is_session, _created, _member, _claim,
            case ruling when 'turn' then 'running' else _state end, _record)
    on conflict do nothing;
  if not found then ruling := 'exists'; return; end if;
  update callers set spent = _spent + 1, spent_at = now() where name = _caller;
end $$;

create function take_turn(
  _member text, _instance bigint, _revocations bigint, _id text, _caller text, _most_running bigint,
  _keep_bytes bigint) returns text
language plpgsql as $$
declare
  _job record;
begin
  if not is_current(_member, _instance, _revocations) then return 'stale'; end if;
  perform from callers where name = _caller for update;
  select tenant, is_session, created, state, owner, ended into _job from jobs where id = _id for update;
  -- A database that was restored lacks the job until its owner has sent it again.
  if not found then return 'claimed'; end if;
  if _job.owner <> _member or _job.ended is not null then return 'gone'; end if;
  if (select kept_bytes from tenants where name = _job.tenant) >= _keep_bytes then return 'full'; end if;
  if _job.state = 'running' then return 'turn'; end if;
  if has_turn(_caller, _job.is_session, _job.created, _most_running) then
    update jobs set state = 'running' where id = _id;
    return 'turn';
  end if;
  perform set_config('synchronous_commit', 'off', true);
  update jobs set asked = now() where id = _id;
  return 'claimed';
end $$;

create function count_kept(_tenant text, _jobs bigint, _bytes bigint) returns void
language plpgsql as $$ begin
  insert into tenants as t values (_tenant, _jobs, _bytes) on conflict (name)
    do update set kept_jobs = t.kept_jobs + _jobs, kept_bytes = t.kept_bytes + _bytes;
end $$;

-- What a job's owner says of it. An end is final, but for one that was given without the owner's
-- word. False if nothing changed.
create function put_job(
  _member text, _id text, _tenant text, _caller text, _policy text, _is_session boolean, _created bigint,
  _state text, _record bytea, _has_ended boolean, _accepted boolean, _denials int, _kept_bytes bigint,
  _parcel bytea, _outputs text[]) returns boolean
language plpgsql as $$
declare
  _job record;
begin
  insert into jobs (id, tenant, caller, policy, is_session, created, owner, claim, state)
    values (_id, _tenant, _caller, _policy, _is_session, _created, _member, '', _state) on conflict do nothing;
  select owner, ended, is_lost, is_kept into _job from jobs where id = _id for update;
  if _job.owner <> _member or (_job.ended is not null and not (_job.is_lost and _job.is_kept and _has_ended)) then
    return false;
  end if;
  update jobs set state = _state, record = _record, ended = case when _has_ended then now() end, is_lost = false,
      accepted = _accepted, denials = _denials, kept_bytes = _kept_bytes, parcel = _parcel
    where id = _id;
  if _has_ended then
    insert into outputs select _id, unnest(_outputs), _tenant on conflict do nothing;
    perform count_kept(_tenant, (_job.ended is null)::int, _kept_bytes);
  end if;
  return true;
end $$;

create function lose_jobs(_ids text[]) returns void
language plpgsql as $$
declare
  _row record;
begin
  for _row in
    with lost as (
      update jobs set state = case state when 'running' then 'uncertain' else 'rejected' end,
          ended = now(), is_lost = true
        where id = any (_ids) and ended is null returning tenant)
    select tenant, count(*) as jobs from lost group by tenant order by tenant
  loop
    perform count_kept(_row.tenant, _row.jobs, 0);
  end loop;
end $$;

create function drop_results(_ids text[]) returns void
language plpgsql as $$
declare
  _row record;
begin
  delete from outputs where job = any (_ids);
  for _row in
    with gone as (
      update jobs set is_kept = false, record = null, parcel = null where id = any (_ids) and is_kept
        returning id, tenant, kept_bytes),
    discarded as (
      update blobs set is_discarded = true from gone
        where blobs.tenant = gone.tenant and kind = 'result' and name = gone.id collate "default" and not is_discarded)
    select tenant, count(*) as jobs, sum(kept_bytes)::bigint as bytes from gone group by tenant order by tenant
  loop
    perform count_kept(_row.tenant, -_row.jobs, -_row.bytes);
  end loop;
end $$;

-- Any member may call it at any time, and about one a second does the work. Each part is bounded.
-- True if there is more to do.
create function sweep(_keep_for interval, _keep_jobs bigint, _keep_uploads_for interval, _may_lose boolean)
returns boolean language plpgsql as $$
declare
  _batch constant int := 1000;
  _ids text[];
  _pieces int;
begin
  perform from cluster where swept < now() - interval '1 s' or swept > now() + interval '1 s' for update skip locked;
  if not found then return false; end if;
  if _may_lose then
    select array_agg(id) into _ids from (
      select id from members where not is_lost and seen < now() - lost_after limit 1 for update skip locked) as silent;
    if _ids is not null then
      update members set is_lost = true where id = any (_ids);
      perform lose_jobs(array(select id from jobs where ended is null and owner = any (_ids)));
      return true;
    end if;
  end if;
  update blobs set is_discarded = true where id in (
    (select id from blobs where kind = 'upload' and touched < now() - _keep_uploads_for and name is not null
       and not is_discarded limit _batch)
    union all
    (select id from blobs where name is null and touched < now() - interval '5 min' and not is_discarded limit _batch));
  delete from pieces where ctid = any (array(
    select pieces.ctid from blobs join pieces on blob = id where is_discarded limit 128));
  get diagnostics _pieces = row_count;
  delete from blobs where id = any (array(
    select id from blobs where is_discarded and not exists (select from pieces where blob = id) limit _batch));
  _ids := array(
    select id from jobs
    where is_kept and created < (extract(epoch from now() - _keep_for) * 1000)::bigint and ended < now() - _keep_for
    order by created limit _batch);
  if cardinality(_ids) = 0 then
    _ids := array(
      select oldest.id from tenants, lateral (
        select id from jobs where tenant = tenants.name and is_kept and ended is not null
        order by created limit greatest(0, kept_jobs - _keep_jobs)) as oldest
      where kept_jobs > _keep_jobs limit _batch);
  end if;
  if cardinality(_ids) > 0 then perform drop_results(_ids); end if;
  if _pieces = 128 or cardinality(_ids) = _batch then return true; end if;
  update cluster set swept = now();
  perform set_config('synchronous_commit', 'off', true);
  return false;
end $$;

-- With a quota, false if the tenant's uploads would pass it.
create function add_piece(_blob text, _tenant text, _kind text, _number int, _bytes bytea, _quota bigint)
returns boolean language plpgsql as $$ begin
  insert into blobs (id, tenant, kind, size) values (_blob, _tenant, _kind, length(_bytes)) on conflict (id)
    do update set size = blobs.size + length(_bytes), touched = now();
  if _quota < (select taken from upload_rooms where tenant = _tenant) then
    update blobs set is_discarded = true where id = _blob;
    return false;
  end if;
  insert into pieces values (_blob, _number, _bytes);
  return true;
end $$;

-- An earlier blob of that name has the same content and may be in use, so that one stays. False
-- if a piece has been swept away meanwhile.
create function name_blob(_blob text, _tenant text, _kind text, _name text, _pieces int) returns boolean
language plpgsql as $$ begin
  perform pg_advisory_xact_lock(hashtext('policygate blobs'), hashtext(_tenant));
  update blobs set touched = now() where tenant = _tenant and kind = _kind and name = _name and not is_discarded;
  if found then
    update blobs set is_discarded = true where id = _blob;
    return true;
  end if;
  update blobs set name = _name, touched = now()
    where id = _blob and not is_discarded and _pieces = (select count(*) from pieces where blob = _blob);
  return found;
end $$;

create function discard_unused_layers() returns void language sql as $$
  update blobs set is_discarded = true
  where kind = 'layer' and name is not null and not is_discarded and touched < now() - interval '1 min'
    and not exists (select from layers where layers.tenant = blobs.tenant and digest = blobs.name)
$$;

-- Invalidating a job withdraws its outputs and its layers, whoever else made them, and every layer
-- that was made with those. A member whose host key is revoked is lost at once.
create function revoke_for_all(_kind text, _subject text, _detail text) returns void
language plpgsql as $$
declare
  _tenant text;
  _digests text[];
begin
  perform from cluster for update;
  if exists (select from revocations where kind = _kind and subject = _subject) then return; end if;
  if _kind = 'job' then
    select min(tenant), array_agg(digest) into _tenant, _digests from layers where job = _subject;
    delete from layers where tenant = _tenant and (digest = any (_digests) or sources && _digests);
    perform discard_unused_layers();
    _detail := coalesce(_tenant || ' ' || array_to_string(_digests, ' '), '');
  end if;
  if _kind = 'key' then
    update members set is_revoked = true, is_lost = true where id = _subject;
    perform lose_jobs(array(select id from jobs where ended is null and owner = _subject));
  end if;
  update cluster set revocations = revocations + 1;
  insert into revocations select revocations, _kind, _subject, _detail from cluster;
end $$
